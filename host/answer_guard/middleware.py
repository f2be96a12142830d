"""The ASGI layer: starts the guard with the server, and takes each request through the entrance."""

import json
from contextlib import nullcontext
from functools import partial
from http import HTTPStatus
from typing import Any

from host.contract.keys import CHECKS

from .admitting.directions import Directions
from .admitting.entrance import Entrance, read_body, replay, unlogged
from .admitting.keys import Caller
from .asgi import App, Receive, Scope, Send
from .config import CannotGuardError, load_config
from .exchange import Exchange, current_exchange
from .fairness import Fairness
from .limits import Limits, Reading
from .mending import mend
from .quarantine import Quarantine, fingerprint_of
from .replying import running
from .replying.outlet import Outlet, current_outlet
from .replying.refusals import RefusedError, bad_request
from .replying.shutdown import Shutdown, report_aborts, try_again
from .thinking.budget import asked_budget
from .usage import Tally, current_meter, metered

CHAT_ROUTES = ("/v1/chat/completions", "/v1/chat/completions/batch", "/v1/responses", "/v1/messages", "/invocations")


class AnswerGuard:
    def __init__(self, app: App) -> None:
        self._app = Fairness(app)
        self._entrance: Entrance | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._start(scope, receive, send)
            return
        scope = unlogged(scope)
        try:
            await self._admit(scope, receive, send)
        except RefusedError as refusal:
            await refusal.answer(scope, send)

    async def _start(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            self._config = load_config()
            entrance = Entrance(self._config)
            await self._attach(scope["app"])
        except Exception as error:
            # Uvicorn would take a raised error to mean "no lifespan support", and serve anyway.
            reason = error if isinstance(error, CannotGuardError) else f"this vLLM is not as expected ({error!r})"
            await receive()
            await send({"type": "lifespan.startup.failed", "message": f"The answer guard refuses to start: {reason}."})
            return
        self._entrance = entrance
        await self._app(scope, receive, send)

    async def _attach(self, app: Any) -> None:
        # Imported here, so that a module which vLLM has moved is a refusal.
        from .limits.errors import keep_errors_short
        from .screening import pooling, screen_prompts
        from .startup import attach

        await attach(app, self._config)
        self._engine = app.state.engine_client
        model, is_pooling = self._engine.model_config.served_model_name, self._config.task != "chat"
        if is_pooling:
            self._engine.encode = pooling.screened(self._engine)
        else:
            await screen_prompts(self._engine)
            self._engine.generate = metered(self._engine.generate)
        keep_errors_short(app)
        report_aborts(self._engine)
        self._limits = Limits(self._engine.model_config.max_model_len, takes_batches=is_pooling)
        self._directions = Directions(self._config, model, app.state.openai_serving_models)
        self._tally = Tally(model)
        self._shutdown = Shutdown(self._engine)
        self._running = running.RunningReplies(self._engine)
        self._quarantine = Quarantine(self._engine, self._shutdown)

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._entrance is None:
            raise RefusedError(HTTPStatus.SERVICE_UNAVAILABLE, "The answer guard has not started.")
        if self._entrance.is_open(scope):
            # No open route reads a body, so a stranger's is never held in memory.
            await self._pass_on(Exchange(), scope, receive, send)
            return
        caller = await self._entrance.require_key(scope)
        config = self._entrance.config_for(caller)
        exchange = Exchange(caller.digest, config.budgets)
        if scope["type"] != "http":
            await self._pass_on(exchange, scope, receive, send)
            return
        if caller.name == CHECKS and scope["path"] in running.ROUTES:
            await self._running.answer(scope["path"], send)
            return
        if self._directions.lists_all(scope):
            await self._directions.list_all(scope, send)
            return
        with self._tally.counting(caller.name) if scope["method"] == "POST" else nullcontext():
            self._entrance.check_route(scope)
            if scope["path"] == "/ready":
                scope = self._entrance.as_health_check(scope)
            if (body := await read_body(scope, receive, config.max_body_bytes)) is not None:
                await self._serve(caller, exchange, body, scope, receive, send)

    async def _serve(
        self, caller: Caller, exchange: Exchange, body: bytes, scope: Scope, receive: Receive, send: Send
    ) -> None:
        is_upload = dict(scope["headers"]).get(b"content-type", b"").startswith(b"multipart/")
        require_ours = partial(self._directions.check, scope)
        reading = Reading() if is_upload else await self._limits.read(body, scope["path"], require_ours)
        fingerprint = None
        if (request := reading.request) is not None:
            exchange.asked_budget = self._asked_budget(scope["path"], request)
            if mend(scope["path"], request, self._config):
                body = json.dumps(request).encode()
            fingerprint = fingerprint_of(caller.digest, scope["path"], request)
        outlet, has_media = Outlet(scope, send, self._engine, self._shutdown), reading.has_media
        del reading, request  # vLLM parses the body again, and a response can last for minutes

        async def respond() -> bool:
            if self._shutdown.has_begun and scope["method"] == "POST":
                raise try_again()
            token = current_outlet.set(outlet)
            try:
                await outlet.serve(partial(self._pass_on, exchange), replay(body, receive))
            finally:
                current_outlet.reset(token)
                if meter := current_meter.get():
                    meter.close(outlet.failed, outlet.last_bodies)
            if has_media and not outlet.accepted and not self._engine.errored:
                # vLLM now believes that the engine has these images, and would leave them out of every later prompt.
                await self._engine.renderer.clear_mm_cache_async()
            return not outlet.abandoned

        with self._running.holding(outlet, caller.name, scope) if scope["method"] == "POST" else nullcontext():
            await (self._quarantine.run(fingerprint, respond) if fingerprint else respond())

    def _asked_budget(self, path: str, request: dict[str, Any]) -> int | None:
        if "budget" not in self._config.repairs or not path.endswith(CHAT_ROUTES):
            return None
        try:
            return asked_budget(request)
        except ValueError as error:
            raise bad_request(str(error)) from error

    async def _pass_on(self, exchange: Exchange, scope: Scope, receive: Receive, send: Send) -> None:
        token = current_exchange.set(exchange)
        try:
            await self._app(scope, receive, send)
        finally:
            current_exchange.reset(token)
