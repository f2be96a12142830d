"""vLLM with the guard, the memory that it takes, and the people who ask it whenever its door is open."""

import json
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

from host.contract.errors import Problem
from host.contract.memory import GIB
from host.contract.servers import Server
from host.records import releases
from host.server import start

from .clock import TICK
from .disk import path_of

TOTAL = 120 * GIB
START_SECONDS, COMPILING_SECONDS = TICK, 400
REPLY_SECONDS, MEMORY_LINGERS_SECONDS = TICK - 1, TICK - 1
PAST_THE_DOOR_SECONDS = 0.1  # until the guard knows of a request


class Reply(NamedTuple):
    began: float
    ends: float


@dataclass
class Engine:
    server: Server
    system: str  # the libraries that it has loaded
    memory: int
    flaw: str | None
    loaded_at: float
    environment: dict[str, str]
    replies: list[Reply] = field(default_factory=list)
    ended_by: str | None = None

    @property
    def for_people(self):
        """The release whose budgets they get."""
        return path_of(self.environment["SPARKWRIGHT_OFFERED_CONFIG"]).parent.resolve().name

    @property
    def for_checks(self):
        return path_of(self.environment["SPARKWRIGHT_GUARD_CONFIG"]).parent.resolve().name


class Engines:
    def __init__(self, box):
        self.box, self.running = box, {}
        self.flaws_ahead = []  # of the next starts, whatever their releases
        self.taken_by_others, self.returning = 0, []
        self.started = []

    def total_and_available(self):
        taken = self.taken_by_others + self.lingering() + sum(each.memory for each in self.running.values())
        return TOTAL, TOTAL - taken

    def lingering(self):
        """The memory that engines which have ended still hold."""
        return sum(size for size, until in self.returning if until > self.box.clock.now)

    def ready(self, server):
        engine = self.running.get(server)
        return engine if engine and self.box.clock.now >= engine.loaded_at and engine.flaw != "hangs" else None

    def generating(self, server):
        return engine if (engine := self.ready(server)) and engine.flaw != "stalls" else None

    def serve(self, server):
        """The main process of the engine's unit."""
        if server not in self.running:
            start.become_server(server)
        engine, clock = self.running[server], self.box.clock
        clock.wait(max(0, engine.loaded_at - clock.now - 1), lambda: engine.ended_by)
        if engine.flaw == "freezes" and not engine.ended_by:
            self.box.cut_the_power()
        if engine.flaw == "crashes" and not engine.ended_by:
            self.end(server, "crashed")
        clock.wait(inf, lambda: engine.ended_by)
        if engine.ended_by == "killed":  # after a crash, vLLM exits 0
            raise Problem("killed")

    def execute(self, program, arguments, environment):
        server, release_id = Server(environment["SERVER"]), path_of(environment["PYTHONPATH"]).parent.name
        release, stock = releases.load(server, release_id), self.box.stock
        self.box.witness.sees_a_start(release)
        flaw = self.flaws_ahead.pop() if self.flaws_ahead else stock.flaws[release_id]
        flaw = flaw if stock.can_load(release) else "crashes"
        loaded_at = self.box.clock.now + (COMPILING_SECONDS if flaw == "compiles" else START_SECONDS)
        self.running[server] = Engine(server, self.box.system, release.memory.need(TOTAL), flaw, loaded_at, environment)
        self.started.append(release_id)
        self.box.witness.look()

    def end(self, server, how):
        self.box.clock.require_alive()
        if engine := self.running.get(server):
            self.box.tell(f"the engine of {server.name} is {how}")
            if how == "stopped":
                self._cut(engine)
            engine.ended_by = how
            del self.running[server]
            self.returning.append((engine.memory, self.box.clock.now + MEMORY_LINGERS_SECONDS))

    def compilers_work(self, server):
        engine = self.running.get(server)
        return {"nvcc": self.box.clock.now} if engine and engine.flaw == "compiles" and not self.ready(server) else {}

    def let_people_in(self, server, seconds=REPLY_SECONDS):
        if (engine := self.generating(server)) and self.box.door(server) == "open":
            now = self.box.clock.now
            engine.replies = [*{*self._unfinished(engine), Reply(now + PAST_THE_DOOR_SECONDS, now + seconds)}]

    def request(self, release, route, timeout, body=None, key=None):
        server, clock = release.server, self.box.clock
        if route == "/v1/completions":
            if (engine := self.ready(server)) and engine.flaw == "stalls":
                clock.wait(timeout, lambda: engine.ended_by)
                return None, ""
            if self.box.effect("ask for a token", can_fail=True):
                return None, ""
        if (engine := self.ready(server)) is None:
            return None, ""
        if route == "/metrics":
            return 200, f"vllm:generation_tokens_total {0 if engine.flaw == 'stalls' else clock.now}"
        if route == "/sparkwright/cut":
            self._cut(engine)
        if route == "/sparkwright/replies":
            self.let_people_in(server)
            ages = [clock.now - reply.began for reply in self._unfinished(engine)]
            return 200, json.dumps([{"name": "ann", "seconds": age} for age in ages if age >= 0])
        return 200, ""

    def _unfinished(self, engine):
        return [reply for reply in engine.replies if reply.ends > self.box.clock.now]

    def _cut(self, engine):
        self.let_people_in(engine.server)
        if self._unfinished(engine):
            self.box.witness.sees_a_cut(engine.server)
        engine.replies = []
