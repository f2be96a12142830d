"""Refuses a request that keeps taking the server down, and spares those that only ran beside it.

A request that was running at two deaths is a suspect. Suspects run one at a time, so the next death singles one out.
"""

import asyncio
import hashlib
import json
import math
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from host.contract.tasks import PROBES

from ..replying.refusals import bad_request
from ..replying.shutdown import Shutdown
from .notes import Notes

TURN_SECONDS = 600  # after this, the next suspect waits no longer
# A retry may change these, and none of them changes what the engine is asked.
INCIDENTAL_FIELDS = {"stream", "stream_options", "request_id", "user", "metadata"}
# Another release may have mended the fault, and a rollback must not find its checks refused.
RELEASE = str(Path(__file__).resolve())


def fingerprint_of(caller: bytes, path: str, request: dict[str, Any]) -> str | None:
    """It cannot be matched against guessed prompts without the caller's key. None for a request above suspicion."""
    essence = {name: value for name, value in request.items() if name not in INCIDENTAL_FIELDS}
    if any(essence == {"model": request.get("model"), **probe} for _, probe in PROBES.values()):
        return None  # the sentinel's probe is running at every hang, and a refusal would look like one more
    return hashlib.sha256(caller + json.dumps([RELEASE, path, essence], sort_keys=True).encode()).hexdigest()


class Quarantine:
    def __init__(self, engine: Any, shutdown: Shutdown) -> None:
        folder = os.environ.get("RUNTIME_DIRECTORY")
        self._notes = Notes(Path(folder) if folder else None)
        self._engine = engine
        self._turn = asyncio.Lock()
        self._shutdown = shutdown
        shutdown.listeners.append(self._excuse_an_orderly_stop)

    async def run(self, fingerprint: str, serve: Callable[[], Awaitable[bool]]) -> None:
        """`serve` says whether the client stayed to the end."""
        if seconds := self._notes.refused_for(fingerprint):
            raise bad_request(
                "This request was running each time the server died, and is singled out as the likely cause. "
                f"It is refused for another {math.ceil(seconds / 60)} minutes. Change the request to go on."
            )
        if self._notes.is_suspect(fingerprint):
            async with self._apart_from_other_suspects():
                await self._run_noted(fingerprint, serve)
        else:
            await self._run_noted(fingerprint, serve)

    async def _run_noted(self, fingerprint: str, serve: Callable[[], Awaitable[bool]]) -> None:
        note = None if self._engine.errored else self._notes.begin(fingerprint)
        try:
            if not await serve():
                await self._await_sign_of_life()
            elif not self._engine.errored:
                self._notes.clear(fingerprint)
        finally:
            if not self._engine.errored:
                self._notes.end(note)

    async def _await_sign_of_life(self) -> None:
        """A client may have given up because its request hung the engine. The note must then last until the kill."""
        question = asyncio.ensure_future(self._engine.is_sleeping())  # the engine answers between two steps
        question.add_done_callback(lambda done: done.cancelled() or done.exception())
        while not (question.done() or self._engine.errored or self._shutdown.has_begun):
            await asyncio.wait([question], timeout=1)

    @asynccontextmanager
    async def _apart_from_other_suspects(self) -> AsyncIterator[None]:
        await self._turn.acquire()
        passed = asyncio.get_running_loop().create_task(asyncio.sleep(TURN_SECONDS))
        passed.add_done_callback(lambda _: self._turn.release())
        try:
            yield
        finally:
            passed.cancel()

    def _excuse_an_orderly_stop(self) -> None:
        if not self._engine.errored:
            self._notes.close()
