"""How an error reaches a client: short, in its API's own shape, and with vLLM's CORS headers."""

import json
import re
from http import HTTPStatus
from typing import Any

from ..asgi import Headers, Receive, Scope, Send

MAX_MESSAGE_BYTES = 2000  # as JSON spells it
POLICY_VIOLATION = 1008
# Anthropic's names for the kinds of error. OpenAI's clients go by the status.
ERROR_TYPES = {
    HTTPStatus.UNAUTHORIZED: "authentication_error",
    HTTPStatus.FORBIDDEN: "permission_error",
    HTTPStatus.NOT_FOUND: "not_found_error",
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE: "request_too_large",
    HTTPStatus.TOO_MANY_REQUESTS: "rate_limit_error",
}
# Claude Code, Qwen Code and opencode compact a conversation when they read the first four words. Codex reads the code.
OVERFLOW = "prompt is too long: it exceeds the context window. "
OVERFLOW_CODE = "context_length_exceeded"
VLLMS_OVERFLOW = re.compile(r"maximum context length|maximum model length|exceeds the max_model_len")


class RefusedError(Exception):
    def __init__(self, status: HTTPStatus, message: str, fields: dict[str, Any] | None = None) -> None:
        """`fields` are the type and param of an error that vLLM has already given OpenAI's shape."""
        if status == HTTPStatus.BAD_REQUEST and VLLMS_OVERFLOW.search(message[:200]):
            message = OVERFLOW + message.removeprefix(OVERFLOW)
        super().__init__(clipped(message))
        self.status = status
        self._fields = fields or {}

    @property
    def is_overflow(self) -> bool:
        return str(self).startswith(OVERFLOW)

    async def answer(self, scope: Scope, send: Send, headers: Headers | None = None) -> None:
        if scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": POLICY_VIOLATION})
            return
        challenge = [(b"www-authenticate", b"Bearer")] if self.status is HTTPStatus.UNAUTHORIZED else []
        await send_json(scope, send, self.status, self._shaped(scope["path"]), [*(headers or []), *challenge])

    def as_event(self, path: str) -> str:
        """The end of a stream that has already begun."""
        shaped = self._shaped(path)
        if "/v1/responses" in path:
            shaped["error"]["code"] = str(shaped["error"]["code"])  # here it is always text
            event = {"type": "response.failed", "response": {"status": "failed", **shaped}}
            return f"event: response.failed\ndata: {json.dumps(event)}\n\n"
        if "/v1/messages" in path:
            return f"event: error\ndata: {json.dumps(shaped)}\n\n"
        return f"data: {json.dumps(shaped)}\n\ndata: [DONE]\n\n"

    def _shaped(self, path: str) -> dict[str, Any]:
        kind = ERROR_TYPES.get(self.status, "invalid_request_error" if self.status < 500 else "api_error")
        error = {"type": kind, "message": str(self)}
        if "/v1/messages" in path:
            return {"type": "error", "error": error}
        details = {"param": None, "code": self.status.value} | self._fields
        if self.is_overflow:
            details |= {"type": kind, "code": OVERFLOW_CODE}
        return {"error": error | details}


async def send_json(scope: Scope, send: Send, status: HTTPStatus, content: object, more: Headers | None = None) -> None:
    body = json.dumps(content).encode()
    headers = [*(more or []), (b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]

    async def respond(_scope: Scope, _receive: Receive | None, send: Send) -> None:
        await send({"type": "http.response.start", "status": status.value, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    await _behind_cors(respond, scope)(scope, None, send)


def bad_request(message: str) -> RefusedError:
    return RefusedError(HTTPStatus.BAD_REQUEST, message)


def clipped(text: str, most: int = MAX_MESSAGE_BYTES) -> str:
    """An error may quote the request, at any length and with half of a surrogate pair."""
    kept = text[:most]
    while len(json.dumps(kept)) > most:
        kept = kept[: len(kept) * 3 // 4]
    return kept.encode(errors="replace").decode() + ("" if kept == text else " [...]")


def _behind_cors(app: Any, scope: Scope) -> Any:
    """The guard stands in front of vLLM's CORS layer, so its own replies need a copy of that layer."""
    for layer in getattr(scope.get("app"), "user_middleware", []):
        if layer.cls.__name__ == "CORSMiddleware":
            return layer.cls(app, *layer.args, **layer.kwargs)
    return app
