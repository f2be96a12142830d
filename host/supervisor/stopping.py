"""Frees the GPU until the next activation, through reboots too. The activation's unit waits for the replies."""

from contextlib import suppress

from host.contract.decisions.activating import require_idle
from host.contract.decisions.opening import is_stopped
from host.contract.errors import Problem
from host.contract.replies import Ending, News
from host.contract.servers import Server
from host.contract.state import Stop
from host.records import state
from host.server import door, draining, engine, routing, start
from host.system import systemd

from .bringing_up import progress


def request(server: Server, by: str) -> None:
    require_idle(state.load(server))
    systemd.systemctl("stop", server.verify_unit)
    routing.withdraw(server)  # first, or the door would tell the routers' clients that all is stopped
    with state.edit(server) as server_state:
        require_idle(server_state)
        systemd.systemctl("disable", server.unit)  # first, so that a stopped server never starts at boot
        server_state.stopped = Stop(by, state.now())
        progress(server).reset()
        draining.be_patient(server)
    door.shut(server)
    _result(server)


def watch(server: Server, seen: int) -> News[Ending]:
    return progress(server).watch(seen, lambda: _result(server))


def run(server: Server) -> None:
    if is_stopped(state.load(server)):
        served = engine.serving(server)
        draining.drain(server, progress(server).say)
        engine.stop(server)
        systemd.forget_failures(server.unit)
        if served:
            with suppress(Problem):  # something else has taken the memory
                start.await_memory(served)  # or a `start` that follows at once would be refused


def _result(server: Server) -> Ending | None:
    """Also starts the unit, if the stop is waiting for that."""
    if not is_stopped(state.load(server)):
        return Ending("It was started again meanwhile.")
    if systemd.is_busy(server.activate_unit):
        return None
    if not systemd.is_busy(server.unit):
        return Ending()
    systemd.launch(server.activate_unit)
    return None
