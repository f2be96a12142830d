"""Brings a server back after an update, and checks it before and after. The sentinel runs its gate, as at any boot."""

import time
from functools import partial

from host.contract.decisions.watching import system_is_new
from host.contract.errors import Problem
from host.contract.replies import follow
from host.contract.servers import Server
from host.contract.wire import Json
from host.contract.wording import Say
from host.records import history, releases, servers, state
from host.server import engine, workers
from host.supervisor import verification
from host.supervisor.status import status
from host.system import machine, packages, systemd

POLL_SECONDS = 1
MOST_RESTARTS = 2  # the unit goes on trying, but the update waits no longer


def in_service() -> list[Server]:
    """Without those that were stopped by hand, and a cluster's worker, which its head starts."""
    return [each for each in servers.on_this_box() if _unit(each, "UnitFileState") == "enabled"]


def answers(server: Server) -> bool:
    return bool((served := engine.serving(server)) and engine.healthy(served))


def has_a_baseline(server: Server) -> bool:
    """One from this very release and these packages, so that whatever differs afterwards is the update's doing."""
    good, now = history.last_good(server, []), machine.fingerprint() | {"release": releases.current_id(server)}
    return bool(good and good.get("packages") == packages.installed() and now.items() <= good["ran_on"].items())


def verify(server: Server, say: Say) -> Json:
    while any(systemd.is_busy(each.verify_unit) for each in servers.on_this_box()):  # they would slow this one
        time.sleep(POLL_SECONDS)
    verification.request(server, [], new_baseline=False)
    ending = follow(partial(verification.watch, server), say)
    if ending.report is None:
        raise Problem(f"The server {server.name} could not be verified. {ending.error}")
    return {name: part for name, part in ending.report.items() if name not in ("packages", "history")}


def start(server: Server) -> None:
    """After a boot it is starting already, or waiting to try again."""
    systemd.forget_failures(server.unit)
    is_pausing = _unit(server, "SubState") == "auto-restart"
    systemd.systemctl("restart" if is_pausing else "start", "--no-block", server.unit)


def await_gate(server: Server) -> str | None:
    """Why the server has not come back, verified; None if it has."""
    while _may_yet_pass(server):
        time.sleep(POLL_SECONDS)
    now = status(server)
    cause = now.down_because or now.fallback_because or now.unverified_because
    return f"The server {server.name} has not come back. {cause}" if cause and not now.stopped else None


def _may_yet_pass(server: Server) -> bool:
    if not systemd.is_busy(server.unit) or int(_unit(server, "NRestarts")) >= MOST_RESTARTS:
        return False
    if (now := engine.running(server)) is None or (server_state := state.load(server)).starting:
        return True
    if not releases.intact(server, now.release):
        return False
    if system_is_new(server_state, now.release, machine.fingerprint()):
        return True
    return server_state.has_passed(now.release) and _a_worker_awaits_the_verdict(now)


def _a_worker_awaits_the_verdict(now: engine.Running) -> bool:
    """The head records its own verdict first, and then tells its workers."""
    try:
        return workers.need_a_gate(engine.served(now))
    except Problem:
        return False  # the server's status names the worker that does not answer


def _unit(server: Server, name: str) -> str:
    return systemd.show(server.unit, name)[name]
