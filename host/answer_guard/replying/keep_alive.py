"""Fills the silences of a stream with events that say nothing.

An SSE comment would not do: Codex and Qwen Code time the events that their parsers yield, and those drop comments.
"""

import asyncio
import json
import time
from itertools import count
from typing import Any

from ..asgi import Scope, Send

SILENCE_SECONDS = 15


class KeepAlive:
    def __init__(self, scope: Scope, send: Send, model: str) -> None:
        self._scope, self._send, self._model = scope, send, model
        self._due = 0.0
        self._task: asyncio.Task[None] | None = None
        self._stopped = False

    def postpone(self) -> None:
        """Called for all that the stream sends. The first call starts the watch."""
        self._due = time.monotonic() + SILENCE_SECONDS
        if not (self._task or self._stopped):
            self._task = asyncio.create_task(self._watch())

    def stop(self) -> None:
        self._stopped = True
        if self._task:
            self._task.cancel()

    async def _watch(self) -> None:
        for number in count():
            while (seconds := self._due - time.monotonic()) > 0:
                await asyncio.sleep(seconds)
            self.postpone()
            await self._send({"type": "http.response.body", "body": self._event(number).encode(), "more_body": True})

    def _event(self, number: int) -> str:
        path = self._scope["path"]
        if "/v1/messages" in path:
            return 'event: ping\ndata: {"type": "ping"}\n\n'
        if "/v1/responses" in path:
            return f"event: keepalive\ndata: {json.dumps({'type': 'keepalive', 'sequence_number': number})}\n\n"
        # /invocations serves both kinds of completion, so only the id that vLLM gave the reply tells them apart.
        reply_id = getattr(self._scope["state"].get("request_metadata"), "request_id", "")
        if reply_id.startswith("chatcmpl-"):
            return self._chunk(reply_id, "chat.completion.chunk", {"delta": {}})
        if reply_id.startswith("cmpl-"):
            return self._chunk(reply_id, "text_completion", {"text": ""})
        return ": keep-alive\n\n"

    def _chunk(self, reply_id: str, kind: str, nothing: dict[str, Any]) -> str:
        choice = {"index": 0, **nothing, "finish_reason": None}
        chunk = {"id": reply_id, "object": kind, "created": int(time.time()), "model": self._model, "choices": [choice]}
        return f"data: {json.dumps(chunk)}\n\n"
