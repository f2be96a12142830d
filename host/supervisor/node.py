"""What a cluster's node does when another calls. This module is a `Node` of the contract."""

import time
from pathlib import Path
from typing import BinaryIO

from host.contract import paths
from host.contract.decisions import updating
from host.contract.decisions.watching import system_is_new
from host.contract.errors import Problem
from host.contract.manifest import Checkpoint
from host.contract.replies import WorkerReport
from host.contract.servers import MAIN
from host.contract.updates import Update
from host.contract.wire import Json
from host.installer import repair as runtime_repair
from host.records import releases, state, store, updates, weights
from host.server import crash, engine, start
from host.server.precheck import precheck
from host.system import machine, packages, systemd

from . import status


def list_checkpoint(model: str, revision: str) -> Json:
    held, files = _downloaded(model, revision), []
    for name, sha256 in held.files.items():
        blob = Path(held.path, name).resolve()
        files.append({"name": name, "size": blob.stat().st_size, "blob": blob.name, "sha256": sha256})
    return {"commit": held.commit, "files": files}


def open_file(model: str, revision: str, name: str, start: int) -> BinaryIO:
    if name not in (held := _downloaded(model, revision)).files:
        raise Problem(f"{name} is no file of {model}.")
    file = Path(held.path, name).open("rb")  # noqa: SIM115  it is closed once it has been sent
    file.seek(start)
    return file


def survived() -> None:
    start.survived(MAIN)


def report() -> WorkerReport:
    now = engine.running(MAIN)
    server_state = state.load(MAIN)
    is_updated = bool(now and system_is_new(server_state, now.release, machine.fingerprint()))
    needs_a_gate = is_updated and not packages.are_being_changed()
    return WorkerReport(now.joined if now else None, server_state.blocked, status.why_unverified(MAIN), needs_a_gate)


def check(release_id: str) -> None:
    precheck(_placed(release_id), print)


def repair(release_id: str, thorough: bool) -> bool:
    return runtime_repair.run(_placed(release_id).runtime, thorough, print)


def can_serve(release_id: str) -> bool:
    return releases.intact(MAIN, release_id) and engine.can_serve(_placed(release_id))


def join(release_id: str, invocation: str, activating: bool) -> None:
    """Starts this node's part of the head's start `invocation`."""
    server_state = state.load(MAIN)
    serves_alone = not activating and server_state.good and not releases.load(MAIN, server_state.good[0]).node
    if server_state.pending or serves_alone:
        raise Problem("it has been deployed on its own since. Deploy all nodes again.")
    wanted = _placed(release_id)
    leave()
    engine.stop(MAIN)
    start.await_memory(wanted)
    store.write(MAIN.run / start.ORDER, engine.Running(release_id, invocation, release_id, "head"))
    engine.start(MAIN)


def leave() -> None:
    if (now := engine.running(MAIN)) and now.node:
        engine.kill(MAIN)  # the head has drained
        engine.stop(MAIN)


def confirm(release_id: str, detail: str) -> None:
    engine.take_up(confirmed := _placed(release_id))
    engine.offer(confirmed)
    systemd.systemctl("disable", MAIN.unit)
    state.judge(MAIN, release_id, True, detail)
    with state.edit(MAIN) as server_state:
        server_state.make_last_good(release_id)
        server_state.stopped = None


def last_words(seconds: float) -> list[str]:
    """The errors in the log of the last so many seconds. No time of day is sent, since the nodes' clocks may differ."""
    return crash.telling_lines(systemd.journal(MAIN.unit, time.time() - seconds))


def resume() -> None:
    """After a cluster's first start has failed, a host that served alone does so again."""
    if systemd.show(MAIN.unit, "UnitFileState")["UnitFileState"] == "enabled" and not engine.running(MAIN):
        engine.start(MAIN)


def latest_update() -> Update | None:
    return updates.latest()


def go_on_updating() -> None:
    """The head has stopped the engine, so the packages that are ready here may be installed."""
    if (update := updates.latest()) and update.phase == "ready":
        systemd.systemctl("stop", paths.UPDATE_UNIT)  # it may still be about to exit
        updating.advance(update, "", machine.boot_id())
        updates.hand_over(update)


def _downloaded(model: str, revision: str) -> Checkpoint:
    if (held := weights.recorded(model, revision)) is None or held.commit is None:
        raise Problem(
            f"{model} has not been downloaded, and the workers copy it from there. Deploy all nodes together."
        )
    return held


def _placed(release_id: str) -> releases.Release:
    if not (MAIN.releases / release_id).is_dir():
        raise Problem(f"release {release_id} is missing. Deploy all nodes together, with the same checkpoint.")
    return releases.load(MAIN, release_id)
