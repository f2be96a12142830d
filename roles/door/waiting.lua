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

-- A server's position is in a file, which outlasts a reload. A router's door is open while it has a server.
local function position(txn, place)
    if place:sub(1, 1) == "/" then
        return read(place) or "shut"
    end
    return txn.f:nbsrv(place) > 0 and "open" or "shut"
end

core.register_fetches("position", position)

core.register_fetches("is_listed", function(txn, path)
    local hash = txn:get_var("txn.key")
    return hash ~= nil and (read(path) or ""):find(hash, 1, true) ~= nil
end)

core.register_action("wait", { "http-req" }, function(txn, place, seconds)
    local deadline = core.now().sec + tonumber(seconds)
    while position(txn, place) == "shut" and core.now().sec <= deadline do
        core.msleep(POLL_MILLISECONDS)
    end
    txn:set_var("txn.door", position(txn, place))
end, 2)
