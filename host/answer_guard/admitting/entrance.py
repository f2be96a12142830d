"""Who gets in, and with how large a body."""

from http import HTTPStatus
from pathlib import Path

from ..asgi import Message, Receive, Scope
from ..config import Config
from ..replying.refusals import RefusedError
from .keys import Caller, KeyFile, offered_keys


class Entrance:
    def __init__(self, config: Config) -> None:
        self._keys = KeyFile(Path(config.keys_file))
        self._open_paths = {"/health", "/metrics"} if config.public_metrics else {"/health"}
        self._max_body_bytes = config.max_body_bytes
        self._ready_file = Path(config.ready_file)

    def is_open(self, scope: Scope) -> bool:
        method = scope.get("method")
        if method == "OPTIONS":
            # Browsers send no key with a preflight. vLLM's CORS layer answers it, and no route sees it.
            return {b"origin", b"access-control-request-method"} <= dict(scope["headers"]).keys()
        return method in ("GET", "HEAD") and scope["path"] in self._open_paths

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

    async def read_body(self, scope: Scope, receive: Receive) -> bytes | None:
        """The whole body, or None if the client left first."""
        self._check_size(int(dict(scope["headers"]).get(b"content-length", 0)))
        body = bytearray()
        while (message := await receive())["type"] == "http.request":
            body += message.get("body", b"")
            self._check_size(len(body))  # a chunked body declares no length
            if not message.get("more_body"):
                return bytes(body)
        return None

    def _check_size(self, size: int) -> None:
        if size > self._max_body_bytes:
            raise RefusedError(
                HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
                f"The request body is over this server's limit of {self._max_body_bytes:,} bytes. "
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
