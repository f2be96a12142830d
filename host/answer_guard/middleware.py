"""The ASGI layer: starts the guard with the server, and takes each request through the door."""

import json
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import Any

from .budget import asked_budget
from .config import CannotGuardError, load_config
from .door import Door, Receive, RefusedError, Scope, Send, replay
from .exchange import Exchange, current_exchange
from .fairness import Fairness
from .mending import mend

CHAT_ROUTES = ("/v1/chat/completions", "/v1/chat/completions/batch", "/v1/responses", "/v1/messages", "/invocations")


class AnswerGuard:
    def __init__(self, app: Callable[[Scope, Receive, Send], Awaitable[None]]) -> None:
        self._app = Fairness(app)
        self._door: Door | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._start(scope, receive, send)
            return
        try:
            admitted = await self._admit(scope, receive)
            if self._door and scope["path"] == "/ready":
                scope = self._door.as_health_check(scope)
        except RefusedError as refusal:
            await refusal.answer(scope, send)
            return
        if admitted is None:
            return
        exchange, receive = admitted
        token = current_exchange.set(exchange)
        try:
            await self._app(scope, receive, send)
        finally:
            current_exchange.reset(token)

    async def _start(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            config = load_config()
            from .startup import attach  # here, so that a module which vLLM has moved is a refusal

            await attach(scope["app"], config)
        except Exception as error:
            # Uvicorn would take a raised error to mean "no lifespan support", and serve anyway.
            reason = error if isinstance(error, CannotGuardError) else f"this vLLM is not as expected ({error!r})"
            await receive()
            await send({"type": "lifespan.startup.failed", "message": f"The answer guard refuses to start: {reason}."})
            return
        self._door = Door(config)
        self._config = config
        await self._app(scope, receive, send)

    async def _admit(self, scope: Scope, receive: Receive) -> tuple[Exchange, Receive] | None:
        if self._door is None:
            raise RefusedError(HTTPStatus.SERVICE_UNAVAILABLE, "The answer guard has not started.")
        if self._door.is_open(scope):
            return Exchange(), receive  # no open route reads a body, so a stranger's is never held in memory
        caller = await self._door.require_key(scope)
        if scope["type"] != "http":
            return Exchange(caller), receive
        body = await self._door.read_body(scope, receive)
        if body is None:
            return None
        request = _json_object(body)
        if request is None:
            return Exchange(caller), replay(body, receive)  # vLLM tells the client what is wrong with it
        asked = None
        if "budget" in self._config.repairs and scope["path"].endswith(CHAT_ROUTES):
            try:
                asked = asked_budget(request)
            except ValueError as error:
                raise RefusedError(HTTPStatus.BAD_REQUEST, str(error)) from error
        if mend(scope["path"], request, self._config):
            body = json.dumps(request).encode()
        return Exchange(caller, asked), replay(body, receive)


def _json_object(body: bytes) -> dict[str, Any] | None:
    try:
        request = json.loads(body)
    except (ValueError, RecursionError):
        return None
    return request if isinstance(request, dict) else None
