"""What a cluster's worker does on its head's orders. This module is a `Worker` of the contract."""

import time

from host.contract import paths
from host.contract.decisions.watching import system_is_new
from host.contract.errors import Problem
from host.contract.replies import WorkerReport
from host.installer import repair as runtime_repair
from host.records import releases, state, store
from host.server import crash, engine, start
from host.server.precheck import precheck
from host.system import machine, packages, systemd

from . import status

survived = start.survived


def report() -> WorkerReport:
    now = engine.running()
    host_state = state.load()
    is_updated = bool(now and system_is_new(host_state, now.release, machine.fingerprint()))
    needs_a_gate = is_updated and not packages.are_being_changed()
    return WorkerReport(now.joined if now else None, host_state.blocked, status.why_unverified(), needs_a_gate)


def check(release_id: str) -> None:
    precheck(_placed(release_id), print)


def repair(release_id: str, thorough: bool) -> bool:
    return runtime_repair.run(_placed(release_id).runtime, thorough, print)


def can_serve(release_id: str) -> bool:
    return releases.intact(release_id) and engine.can_serve(_placed(release_id))


def join(release_id: str, invocation: str, activating: bool) -> None:
    """Starts this node's half of the head's start `invocation`."""
    host_state = state.load()
    if host_state.pending or (not activating and host_state.good and not releases.load(host_state.good[0]).node):
        raise Problem("it has been deployed on its own since. Deploy both hosts again.")
    wanted = _placed(release_id)
    leave()
    engine.stop()
    start.await_memory(wanted)
    store.write(start.ORDER, engine.Running(release_id, invocation, release_id, "head"))
    engine.start()


def leave() -> None:
    if (now := engine.running()) and now.node:
        engine.kill()  # the head has drained
        engine.stop()


def confirm(release_id: str, detail: str) -> None:
    engine.take_up(_placed(release_id))
    systemd.systemctl("disable", paths.ENGINE_UNIT)
    state.judge(release_id, True, detail)
    with state.edit() as host_state:
        host_state.make_last_good(release_id)
        host_state.stopped = None


def last_words(seconds: float) -> list[str]:
    """The telling lines of the last so many seconds. No time of day is sent, since the nodes' clocks may differ."""
    return crash.telling_lines(systemd.journal(paths.ENGINE_UNIT, time.time() - seconds))


def resume() -> None:
    """After a first pairing has failed, a host that served alone does so again."""
    if systemd.show(paths.ENGINE_UNIT, "UnitFileState")["UnitFileState"] == "enabled" and not engine.running():
        engine.start()


def _placed(release_id: str) -> releases.Release:
    if not (paths.RELEASES / release_id).is_dir():
        raise Problem(f"release {release_id} is missing. Deploy both nodes together, with the same checkpoint.")
    return releases.load(release_id)
