"""Kills engines before the box's memory runs out, since the box would freeze."""

import math
import time
from collections.abc import Mapping

from host.contract.decisions.sharing import to_kill
from host.contract.memory import gib
from host.records.releases import Release
from host.server import crash, engine
from host.system import machine


class MemoryFloor:
    def __init__(self) -> None:
        self._killed: set[engine.Running] = set()
        self._further_killed_at = -math.inf

    def enforce(self, watched: Mapping[engine.Running, Release]) -> None:
        self._killed.intersection_update(watched)
        alive = {start.server: start for start in watched if start not in self._killed}
        floors = {server: watched[start].memory.rules.floor for server, start in alive.items()}
        available = machine.total_and_available()[1]
        doomed = to_kill(floors, available, time.monotonic() - self._further_killed_at)
        for server in doomed[1:]:
            engine.kill(server)  # at once, since the record of the first kill may wait for the disk
        for server in doomed:
            reason = f"only {gib(available)} of memory was left, below the floor of {gib(max(floors.values()))}"
            crash.kill(watched[alive[server]], reason, "out of memory")
            self._killed.add(alive[server])
            if not server.is_main:
                self._further_killed_at = time.monotonic()
