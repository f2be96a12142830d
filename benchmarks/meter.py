"""A middleware that reports what a request has cost the API process by the time its response begins."""

import gc
import time
import tracemalloc
from typing import Any


class Meter:
    """`x-meter: ms` asks for the processor time of all threads, and `x-meter: mib` for Python's peak of memory."""

    def __init__(self, app: Any) -> None:
        self._app = app

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        meter, start = dict(scope.get("headers", ())).get(b"x-meter"), time.process_time()

        async def send_with_reading(message: Any) -> None:
            if "status" in message:
                ms, mib = (time.process_time() - start) * 1000, tracemalloc.get_traced_memory()[1] / 2**20
                tracemalloc.stop()
                message["headers"] = [*message["headers"], (b"x-reading", b"%f" % (mib if meter == b"mib" else ms))]
            await send(message)

        if meter == b"mib":
            gc.collect()  # empties Python's free lists, which would hide a small request's first 2,000 tuples
            tracemalloc.start()
        await self._app(scope, receive, send_with_reading if meter else send)
