"""Hangs up on readers that have stopped, while others wait. The engine would go on generating for them."""

import asyncio
import logging
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from prometheus_client import REGISTRY, Counter

from .recipient import STATE_KEY

logger = logging.getLogger("vllm.answer_guard")

PATIENCE_SECONDS = 10
WAITING = "vllm:num_requests_waiting"

_dropped = Counter("sparkwright_guard_dropped_readers", "Streams that were closed because nobody read them.")


async def drop_stopped_readers(app: Any, unfinished: Collection[str]) -> None:
    while True:
        await asyncio.sleep(1)
        # A closed connection is all that it takes: vLLM then aborts the request, as for any client that leaves.
        if stopped := _stopped(app.state.server.server_state.connections, unfinished):
            for transport in stopped[: _waiting()]:
                transport.abort()
                _dropped.inc()
                logger.warning("Closed a stream that was not read for %d s while others waited.", PATIENCE_SECONDS)


def _stopped(connections: Collection[Any], unfinished: Collection[str]) -> list[Any]:
    """The transports of uvicorn's connections that hold a slot for nobody, longest first."""
    found = []
    for connection in connections:
        cycle = getattr(connection, "cycle", None)  # a WebSocket has none
        recipient = cycle and cycle.scope["state"].get(STATE_KEY)
        if recipient and any(sequence in unfinished for sequence in recipient.sequences):
            with suppress(OSError):  # it is closing, or is a Unix socket
                if endpoint := connection.transport.get_extra_info("socket"):
                    recipient.look_at(endpoint)
            if recipient.stopped_seconds >= PATIENCE_SECONDS:
                found.append((recipient.stopped_seconds, connection.transport))
    return [transport for _, transport in sorted(found, key=lambda pair: -pair[0])]


def _waiting() -> int:
    """vLLM's own count, which includes those that wait for room in the cache."""
    metrics = REGISTRY.restricted_registry([WAITING]).collect()
    return int(sum(sample.value for metric in metrics for sample in metric.samples))
