"""No route generates for a stranger, and the key works in both headers that clients use."""

import secrets

from .. import pooling, threads
from ..outcome import Failed, Json
from ..probe import CHAT, Probe
from ..replies import NO_SUCH_ROUTE, REFUSED, require_ok

USE_THE_GUARD = "serve with the answer guard, which asks for a key on every route and reads both headers"


def run(probe: Probe) -> str:
    routes = _routes(probe)
    usual = next(iter(routes))
    require_ok(probe.send(usual, routes[usual]))
    wrong = secrets.token_urlsafe(24)
    strangers = {
        "no key": {},
        "a wrong Bearer key": {"Authorization": f"Bearer {wrong}"},
        "a wrong x-api-key": {"x-api-key": wrong},
    }

    def knock(path: str) -> dict[str, int]:
        return {who: probe.send(path, routes[path], headers=headers).status for who, headers in strangers.items()}

    statuses = dict(zip(routes, threads.each(knock, routes), strict=True))
    # Any other status, a 400 too, means that the request got past the check of keys.
    open_routes = {
        path: let_in[0]
        for path, seen in statuses.items()
        if (let_in := [f"HTTP {code} with {who}" for who, code in seen.items() if code not in REFUSED + NO_SUCH_ROUTE])
    }
    probe.figures["open_routes"] = list(open_routes)
    if open_routes or not probe.endpoint.key:
        raise Failed(
            "open to strangers: " + ", ".join(f"{path} ({how})" for path, how in open_routes.items()),
            expected="HTTP 401 on every generating route",
            cause="the server has no key"
            if usual in open_routes
            else "vLLM's --api-key guards only some path prefixes",
            remedy=USE_THE_GUARD,
        )
    other_header = probe.send(usual, routes[usual], headers={"x-api-key": probe.endpoint.key})
    if other_header.status in REFUSED:
        raise Failed(
            f"the right key in x-api-key got HTTP {other_header.status}",
            expected="HTTP 200, as with Authorization: Bearer",
            cause="the server reads only the Authorization header, which Anthropic's clients do not send",
            remedy=USE_THE_GUARD,
        )
    require_ok(other_header)
    guarded = [path for path, seen in statuses.items() if seen["no key"] in REFUSED]
    probe.figures["guarded_routes"] = guarded
    return f"{len(guarded)} routes refuse a missing or wrong key; Bearer and x-api-key are accepted"


def _routes(probe: Probe) -> dict[str, Json]:
    if probe.endpoint.task != "chat":
        route, body = pooling.request(probe, "Hello.")
        return dict.fromkeys((route, "/pooling", "/score", "/invocations"), body)
    chat = probe.chat_body("Hello.", 1)
    return {
        CHAT: chat,
        "/v1/completions": {"model": probe.model, "prompt": "Hello.", "max_tokens": 1},
        "/v1/responses": {"model": probe.model, "input": "Hello.", "max_output_tokens": 16},
        "/v1/messages": chat,
        "/invocations": chat,
    }
