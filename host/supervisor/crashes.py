"""Runs each time the engine has ended: records a crash, and has the runtime of a failed start examined."""

import time
from contextlib import suppress

from host.contract.decisions.starting import activation_owns_the_start, repair_is_thorough
from host.contract.errors import Problem, worded
from host.contract.servers import Server
from host.contract.state import Crash
from host.installer import repair
from host.records import state
from host.server import crash, engine, start
from host.system import systemd

LAST_WORDS_SECONDS = 60


def after_stop(server: Server) -> None:
    ended, before = engine.running(server), state.load(server)
    began = (server.run / engine.RUNNING).stat().st_mtime if ended else 0
    start.after(server)
    # An activation reports its own failures, and a cluster's head those of its workers.
    if ended is None or ended.node == "worker" or activation_owns_the_start(before):
        return
    with suppress(Problem):  # the box is shutting down
        unit = systemd.show(server.unit, "Job", "NRestarts")
        if unit["Job"]:
            return  # it was told to stop. Its exit status would not say: vLLM exits 0 when its engine dies
        served = engine.served(ended)
        cause = served.redact("\n".join(crash.cause(server, max(began, time.time() - LAST_WORDS_SECONDS))))
        with state.edit(server) as server_state:
            server_state.crashes.append(Crash(state.now(), served.id, cause or "It left no message."))
        if before.starting and not before.pending and not repair.is_under_way():
            _begin_repair(server, served.runtime, repair_is_thorough(int(unit["NRestarts"])))


def _begin_repair(server: Server, runtime: str, thorough: bool) -> None:
    try:
        repair.begin(runtime, thorough)
    except (Problem, OSError) as problem:
        state.note(server, worded(problem))
