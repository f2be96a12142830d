"""The way out for one response. It keeps a stream from beginning while its request can still be refused."""

import asyncio
import json
import logging
from collections import deque
from contextvars import ContextVar
from http import HTTPStatus
from typing import Any

from ..asgi import App, Message, Receive, Scope, Send
from .causes import FAILED, UNREADABLE, in_words
from .keep_alive import KeepAlive
from .refusals import RefusedError, bad_request, clipped
from .shutdown import Shutdown, try_again

logger = logging.getLogger("vllm.answer_guard")

OWN_HEADERS = (b"content-", b"access-control-", b"vary", b"www-authenticate")  # a refusal writes these anew


class Outlet:
    def __init__(self, scope: Scope, send: Send, engine: Any, shutdown: Shutdown) -> None:
        self._scope, self._send, self._engine, self._shutdown = scope, send, engine, shutdown
        self._path: str = scope["path"]
        self._head: Message = {"status": HTTPStatus.OK, "headers": []}
        self._held: list[Message] = []
        self._is_stream = self._begun = self._complete = False
        self._prompts = self._accepted = 0
        self._refusal: RefusedError | None = None
        self._flush: asyncio.Task[None] | None = None
        self._deadline: asyncio.Timeout | None = None
        self._keep_alive = KeepAlive(scope, send, engine.model_config.served_model_name)
        self.abandoned = False
        self.last_bodies: deque[bytes] = deque(maxlen=3)  # a stream's usage comes before its [DONE] and its end

    @property
    def accepted(self) -> bool:
        """Whether each prompt of the request has passed its screening, and so goes to the engine."""
        return self._refusal is None and 0 < self._accepted == self._prompts

    @property
    def failed(self) -> bool:
        return self._refusal is not None or self._head["status"] >= HTTPStatus.BAD_REQUEST

    def expect_prompt(self) -> None:
        self._prompts += 1

    def accept_prompt(self) -> None:
        self._accepted += 1
        if self._held and self._may_begin():
            self._begin_soon()  # the next event may be a long prefill away

    def refuse(self, refusal: RefusedError) -> None:
        """This is sent in place of whatever vLLM makes of the failure."""
        self._refusal = self._refusal or (try_again() if self._shutdown.has_begun else refusal)

    def cut(self) -> None:
        """Ends the reply now, with its API's error."""
        self._refusal = self._refusal or try_again()
        if self._deadline and not self._deadline.expired():
            self._deadline.reschedule(0)

    async def serve(self, app: App, receive: Receive) -> None:
        async def receive_watching() -> Message:
            message = await receive()
            self.abandoned |= message["type"] == "http.disconnect" and not (self._complete or self._refusal)
            return message

        try:
            async with asyncio.timeout(0 if self._refusal else None) as self._deadline:
                await app(self._scope, receive_watching, self._take)
        except Exception as error:
            if self._begun and not self._is_open_stream:
                raise
            self.refuse(error if isinstance(error, RefusedError) else self._explain(error))
        finally:
            self._deadline = None
            self._keep_alive.stop()
            if self._flush and not self._begun:
                self._flush.cancel()
        if self._begun:
            if self._refusal and self._is_open_stream:
                await self._send({"type": "http.response.body", "body": self._refusal.as_event(self._path).encode()})
            return
        refusal = self._refusal or self._vllms_error()
        if refusal is None:
            await self._begin()
            return
        if self._shutdown.has_begun and not self._accepted:
            refusal = try_again()  # vLLM's readers of requests are the first to go
        headers = self._head["headers"]
        await refusal.answer(self._scope, self._send, [pair for pair in headers if not pair[0].startswith(OWN_HEADERS)])

    async def _take(self, message: Message) -> None:
        if self._refusal:
            return
        if "status" in message:
            self._head = message
            self._is_stream = dict(message["headers"]).get(b"content-type", b"").startswith(b"text/event-stream")
        else:
            self._complete = not message.get("more_body")
            self.last_bodies.append(message.get("body", b""))
        self._held.append(message)
        if self._begun or (self._may_begin() and not self._is_open_stream):
            await self._begin()
        elif self._may_begin():
            self._begin_soon()

    def _may_begin(self) -> bool:
        if self._head["status"] >= HTTPStatus.BAD_REQUEST:
            return False
        return self.accepted or self._scope["method"] != "POST" or not self._is_stream

    @property
    def _is_open_stream(self) -> bool:
        return self._is_stream and not self._complete

    def _begin_soon(self) -> None:
        """At vLLM's next wait. By then the engine has the prompt, and works while the head is sent and logged."""
        self._flush = self._flush or asyncio.create_task(self._begin())

    async def _begin(self) -> None:
        self._begun = True
        if self._is_open_stream:
            self._keep_alive.postpone()
        else:
            self._keep_alive.stop()
        while self._held:
            await self._send(self._held.pop(0))

    def _vllms_error(self) -> RefusedError | None:
        if self._head["status"] < HTTPStatus.BAD_REQUEST:
            return None
        try:
            reply = json.loads(b"".join(message.get("body", b"") for message in self._held))
            error = reply.get("error") or {"message": reply["detail"]}
            status, message = HTTPStatus(self._head["status"]), str(error["message"])
        except (ValueError, KeyError, TypeError, AttributeError):
            return None  # such as the empty 503 of /health
        if status in (HTTPStatus.INTERNAL_SERVER_ERROR, HTTPStatus.NOT_IMPLEMENTED) and self._is_clients_fault():
            return bad_request(message or UNREADABLE)
        fields = {name: clipped(error[name], 200) for name in ("type", "param") if isinstance(error.get(name), str)}
        return RefusedError(status, message, fields)

    def _explain(self, error: Exception) -> RefusedError:
        if self._refusal:
            return self._refusal
        if isinstance(error, RuntimeError) and isinstance(error.__cause__, Exception):
            error = error.__cause__  # Starlette wraps an error that comes after the response's head
        if self._is_clients_fault() and not isinstance(error, MemoryError | OSError):
            logger.warning("Refused a request to %s that raised %s.", self._path, type(error).__name__)
            return bad_request(in_words(error))
        logger.error("A request to %s failed.", self._path, exc_info=error)
        return RefusedError(HTTPStatus.INTERNAL_SERVER_ERROR, FAILED)

    def _is_clients_fault(self) -> bool:
        """Until the engine is asked, vLLM only reads the request, so a retry would fail in the same way."""
        return self._scope["method"] == "POST" and not self._accepted and not self._engine.errored


current_outlet: ContextVar[Outlet | None] = ContextVar("current_outlet", default=None)
