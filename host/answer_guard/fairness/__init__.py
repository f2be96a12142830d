"""Shares the engine between keys. The only queue is vLLM's own, so its metrics and its drain stay true."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection
from contextvars import ContextVar
from typing import Any

from ..asgi import Receive, Scope, Send
from ..exchange import current_exchange
from .line import Line
from .recipient import STATE_KEY, Recipient

logger = logging.getLogger("vllm.answer_guard")

current_recipient: ContextVar[Recipient | None] = ContextVar("current_recipient", default=None)


class Fairness:
    def __init__(self, app: Callable[[Scope, Receive, Send], Awaitable[None]]) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._live(scope, receive, send)
            return
        recipient = scope["state"][STATE_KEY] = Recipient()
        token = current_recipient.set(recipient)
        try:
            await self._app(scope, receive, send)
        finally:
            current_recipient.reset(token)

    async def _live(self, scope: Scope, receive: Receive, send: Send) -> None:
        from .dropping import drop_stopped_readers  # here, as it needs vLLM's runtime

        app = scope["app"]
        try:
            unfinished = _line_up(app.state.engine_client)
            len(app.state.server.server_state.connections)  # the readers are found there
        except AttributeError as error:
            # Uvicorn would take a raised error to mean "no lifespan support", and serve anyway.
            message = f"The answer guard refuses to start: this vLLM is not as expected ({error!r})."
            await receive()
            await send({"type": "lifespan.startup.failed", "message": message})
            return
        watch = asyncio.create_task(drop_stopped_readers(app, unfinished))
        try:
            await self._app(scope, receive, send)
        finally:
            watch.cancel()


def _line_up(engine: Any) -> Collection[str]:
    """Gives each sequence its priority on its way to the engine's process. Returns the ids of the unfinished ones.

    Every API, choice and prompt passes here singly, and no token does.
    """
    if engine.vllm_config.scheduler_config.policy != "priority":
        logger.warning("Requests are served in order of arrival. Keys take turns with --scheduling-policy priority.")
    unfinished: Collection[str] = engine.output_processor.request_states
    line, submit = Line(unfinished), engine.engine_core.add_request_async

    async def submit_in_turn(request: Any) -> None:
        exchange, recipient = current_exchange.get(), current_recipient.get()
        request.priority = line.join(request.request_id, exchange.caller if exchange else b"")  # never the client's own
        if recipient:
            recipient.sequences.append(request.request_id)
        await submit(request)

    engine.engine_core.add_request_async = submit_in_turn
    return unfinished
