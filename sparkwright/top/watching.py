"""Keeps one connection to each host, and its readings of the last minute. It connects again after any failure."""

import json
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

import gevent

from host.contract import wire
from host.contract.activity import Activity
from sparkwright import remote
from sparkwright.errors import ConnectionLost, Failure
from sparkwright.inventory.target import Target
from sparkwright.remote import connections

from . import figures
from .figures import HostFigures

STALE_SECONDS = 8  # a hung engine or nvidia-smi delays a reading by less
SILENT_SECONDS = 30  # a frozen box never closes the connection
PAUSES = (2, 2, 4, 8, 15)  # they grow, so that a refused login is not tried every moment


class Watch:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._readings: deque[Activity] = deque(maxlen=figures.HISTORY + 1)
        self._problem: str | None = None
        self._heard_at, self._failures = 0.0, 0

    @property
    def has_begun(self) -> bool:
        """Whether it has a first rate, or the reason why it has none."""
        return len(self._readings) > 1 or self._problem is not None

    def figures(self) -> HostFigures:
        if self._problem or not self._readings:
            return HostFigures(self._problem or "Connecting.")
        if (silence := time.monotonic() - self._heard_at) > STALE_SECONDS:
            return HostFigures(f"The host has said nothing for {silence:.0f} s.")
        return figures.of(list(self._readings))

    def run(self) -> None:
        while True:
            try:
                self._follow()
            except Failure as failure:
                self._problem = "The connection was lost." if isinstance(failure, ConnectionLost) else str(failure)
            self._readings.clear()
            time.sleep(PAUSES[min(self._failures, len(PAUSES) - 1)])
            self._failures += 1

    def _follow(self) -> None:
        with connections.connected(self._target) as host, gevent.Timeout(SILENT_SECONDS, ConnectionLost()) as silence:

            def take(line: bytes) -> None:
                self._readings.append(wire.parse(Activity, json.loads(line)))
                self._problem, self._heard_at, self._failures = None, time.monotonic(), 0
                silence.cancel()
                silence.start()

            remote.follow(host, "top", take)


@contextmanager
def watched(targets: list[Target]) -> Iterator[Iterator[dict[str, HostFigures]]]:
    """Gives the figures of all hosts, once a second and without end. Questions about logging in come before that."""
    watches = {target.name: Watch(target) for target in targets}
    workers = [gevent.spawn(watch.run) for watch in watches.values()]

    def pause(seconds: float) -> None:
        gevent.joinall(workers, seconds, raise_error=True, count=1)

    def each_second() -> Iterator[dict[str, HostFigures]]:
        while True:
            yield {name: watch.figures() for name, watch in watches.items()}
            pause(1)

    try:
        while not all(watch.has_begun for watch in watches.values()):
            pause(0.05)
        yield each_second()
    finally:
        gevent.killall(workers)
