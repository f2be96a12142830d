"""The replies that are running. The supervisor waits for them before a stop, and has the last of them cut.

`sparkwright top` shows them too.
"""

import asyncio
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

from ..asgi import Scope, Send
from ..fairness.recipient import STATE_KEY
from .outlet import Outlet

ROUTES = LIST, CUT = "/sparkwright/replies", "/sparkwright/cut"  # for the checks' key alone
LAST_WORDS_SECONDS = 3  # a client that does not read must not hold up a stop


class RunningReplies:
    def __init__(self, engine: Any) -> None:
        self._engine = engine
        self._outlets: dict[Outlet, tuple[str, float, Scope]] = {}

    @contextmanager
    def holding(self, outlet: Outlet, name: str, scope: Scope) -> Iterator[None]:
        self._outlets[outlet] = name, time.monotonic(), scope
        try:
            yield
        finally:
            del self._outlets[outlet]

    async def answer(self, route: str, send: Send) -> None:
        body = json.dumps(self._listed()).encode()
        if route == CUT:
            await self._cut()
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": HTTPStatus.OK.value, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    def _listed(self) -> list[dict[str, object]]:
        return [
            {"name": name, "seconds": time.monotonic() - began, "waiting": self._is_waiting(scope)}
            for name, began, scope in self._outlets.values()
        ]

    def _is_waiting(self, scope: Scope) -> bool:
        """For its first token. vLLM does not tell whether it still stands in line, or its prompt is being read."""
        recipient, unfinished = scope["state"].get(STATE_KEY), self._engine.output_processor.request_states
        sequences = recipient.sequences if recipient else []
        return all(getattr(unfinished.get(each), "is_prefilling", False) for each in sequences)

    async def _cut(self) -> None:
        deadline = time.monotonic() + LAST_WORDS_SECONDS
        for outlet in self._outlets:
            outlet.cut()
        # vLLM serves a request that is not streamed in a task of its own, which would go on.
        await self._engine.abort(list(self._engine.output_processor.request_states), internal=True)
        while self._outlets and time.monotonic() < deadline:
            await asyncio.sleep(0.01)
