-- Managed by sparkwright. How a request waits at the door.

local POLL_MILLISECONDS = 100

local function read(path)
    local file = io.open(path)
    if not file then
        return nil
    end
    local text = file:read("a")
    file:close()
    return text
end

-- A server's position is in a file, which outlasts a reload. A router's door is open while it has a server, and in a
-- process that a reload has replaced, which hands its requests to the new one.
local function position(txn, place)
    if place:sub(1, 1) == "/" then
        return read(place) or "shut"
    end
    return (txn.f:nbsrv(place) > 0 or txn.sf:stopping() == "1") and "open" or "shut"
end

local function now()
    local time = core.now()
    return time.sec + time.usec / 1e6
end

core.register_fetches("position", position)

core.register_fetches("is_listed", function(txn, path)
    local hash = txn:get_var("txn.key")
    return hash ~= nil and (read(path) or ""):find(hash, 1, true) ~= nil
end)

core.register_action("wait", { "http-req" }, function(txn, place, seconds)
    local deadline = now() + tonumber(seconds)
    while txn:get_var("txn.door") == "shut" and now() < deadline do
        core.msleep(POLL_MILLISECONDS)
        txn:set_var("txn.door", position(txn, place))
    end
end, 2)

core.register_action("pause", { "http-req" }, function()
    core.sleep(1)
end)
