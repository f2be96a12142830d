"""Who gets in, and with how large a body."""

import os
from http import HTTPStatus
from pathlib import Path

from host.contract.keys import CHECKS

from ..asgi import Message, Receive, Scope
from ..config import OFFERED_VARIABLE, VARIABLE, Config, FollowedConfig
from ..replying.refusals import RefusedError
from .keys import Caller, KeyFile, offered_keys


class Entrance:
    def __init__(self, config: Config) -> None:
        self._keys = KeyFile(Path(config.keys_file))
        self._ready_file = Path(config.ready_file)
        self._for_checks = FollowedConfig(VARIABLE)
        self._for_people = FollowedConfig(OFFERED_VARIABLE if OFFERED_VARIABLE in os.environ else VARIABLE)

    def config_for(self, caller: Caller) -> Config:
        return (self._for_checks if caller.name == CHECKS else self._for_people).now()

    def is_open(self, scope: Scope) -> bool:
        method = scope.get("method")
        if method == "OPTIONS":
            # Browsers send no key with a preflight. vLLM's CORS layer answers it, and no route sees it.
            return {b"origin", b"access-control-request-method"} <= dict(scope["headers"]).keys()
        if method in ("GET", "HEAD") and scope["path"] == "/metrics":
            return self._for_people.now().public_metrics
        return method in ("GET", "HEAD") and scope["path"] == "/health"

    async def require_key(self, scope: Scope) -> Caller:
        caller = await self._keys.admitted(offered_keys(scope["headers"]))
        if caller is None:
            raise RefusedError(
                HTTPStatus.UNAUTHORIZED,
                "This server needs a valid API key. Send it as 'Authorization: Bearer KEY' or 'x-api-key: KEY'.",
            )
        return caller

    def check_route(self, scope: Scope) -> None:
        if scope["path"].endswith("/scale_elastic_ep"):
            raise RefusedError(HTTPStatus.BAD_REQUEST, "A client may not resize this server. Change its inventory.")

    def as_health_check(self, scope: Scope) -> Scope:
        """A router asks /ready: it is vLLM's /health, while the supervisor vouches for this server."""
        if not self._ready_file.exists():
            raise RefusedError(HTTPStatus.SERVICE_UNAVAILABLE, "This server is draining, or is not verified.")
        return scope | {"path": "/health", "raw_path": b"/health"}


async def read_body(scope: Scope, receive: Receive, limit: int) -> bytes | None:
    """The whole body, or None if the client left first."""
    _check_size(int(dict(scope["headers"]).get(b"content-length", 0)), limit)
    body = bytearray()
    while (message := await receive())["type"] == "http.request":
        body += message.get("body", b"")
        _check_size(len(body), limit)  # a chunked body declares no length
        if not message.get("more_body"):
            return bytes(body)
    return None


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise RefusedError(
            HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
            f"The request body is over this server's limit of {limit:,} bytes. "
            "Send less text, or fewer or smaller images.",
        )


def unlogged(scope: Scope) -> Scope:
    """Some clients put their key in the query string. Uvicorn logs the one in its own scope, so vLLM gets a copy."""
    whole, scope["query_string"] = dict(scope), b""
    return whole


def replay(body: bytes, receive: Receive) -> Receive:
    """Hand vLLM the body that was read, then the connection's own events, so that it sees a disconnect."""
    unread = [{"type": "http.request", "body": body, "more_body": False}]

    async def receive_again() -> Message:
        return unread.pop() if unread else await receive()

    return receive_again
