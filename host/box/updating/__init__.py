"""Takes requests for an update of the system, and runs each to its end under systemd, through reboots too."""

import os
import platform
import shutil
from contextlib import suppress

from host.contract import paths
from host.contract.decisions import updating
from host.contract.decisions.activating import require_idle
from host.contract.errors import Problem, worded
from host.contract.replies import News
from host.contract.servers import MAIN
from host.contract.updates import Plan, Update
from host.records import servers, state, store, updates
from host.records.locking import locked
from host.server import draining
from host.system import apt, firmware, machine, packages, systemd

from . import phases, way_back
from .phases import progress


def plan(proxy: str | None, with_firmware: bool) -> Plan:
    """Changes nothing but the lists of apt and fwupd."""
    updates.require_none()
    _use(proxy)
    apt.refresh()
    flashed = firmware.plan() if with_firmware else []
    return Plan(
        apt.plan(), flashed, packages.by_apts_names(), apt.held(), platform.release(), apt.REBOOT_REQUIRED.exists()
    )


def request(update: Update, proxy: str | None) -> None:
    """Hands the work to systemd, if apt would still do what the owner has agreed to."""
    with locked(paths.UPDATE):
        updates.require_none()
        for server in servers.on_this_box():
            require_idle(state.load(server))
            draining.be_patient(server)
        apt.freeze_lists()
        if apt.plan(frozen=True) != update.changes:
            raise Problem("apt's plan has changed since it was shown, so nothing was updated. Run this again.")
        store.write_text(paths.UPDATE_PROXY, proxy or "", 0o600)  # its address may hold a password
        progress().reset()
        update.at, earlier = state.now(), updates.latest()
        update.follows_a_failure = bool(earlier and updating.leaves_a_way_back_in_use(earlier))
        updates.hand_over(update)


def hurry() -> None:
    for server in servers.on_this_box():
        if server.run.exists():
            draining.hurry(server)


def watch(seen: int) -> News[Update]:
    return progress().watch(seen, _result)


def dismiss() -> None:
    with locked(paths.UPDATE):
        if (update := updates.latest()) and update.phase == "ended":
            update.is_told = True
            updates.save(update)


def run() -> None:
    """Each phase can be begun again, so a kill or a power cut only repeats a part of one."""
    _use(store.text(paths.UPDATE_PROXY))
    while (update := updates.latest()) and update.is_under_way:
        update.tries += 1
        updates.save(update)
        try:
            if update.tries > updating.MOST_TRIES:
                raise Problem(f"The update was cut short {updating.MOST_TRIES} times in phase '{update.phase}'.")
            phases.BY_NAME[update.phase](update)
            failure = ""
        except (Problem, OSError) as problem:
            failure = worded(problem)
        updating.advance(update, failure, machine.boot_id())
        if update.phase == "ended":
            _end(update)
        updates.save(update)
    systemd.systemctl("disable", paths.UPDATE_UNIT)


def _end(update: Update) -> None:
    update.changed = updating.what_changed(update.changes, packages.by_apts_names())
    with suppress(Problem, OSError):
        update.way_back, update.lost = way_back.commands(update.changed)
    outcome = f"failed: {update.failure.splitlines()[0]}" if update.failure else "ended."
    state.note(
        MAIN, f"The update of the system by {update.by} has changed {len(update.changed)} packages, and {outcome}"
    )
    shutil.rmtree(paths.UPDATE_LISTS, ignore_errors=True)
    paths.UPDATE_PROXY.unlink(missing_ok=True)


def _result() -> Update | None:
    """Also starts the unit, if the update is waiting for that."""
    if (update := updates.latest()) is None:
        raise Problem("The host has lost its record of the update. Run this again.")
    if not update.is_under_way:
        return update
    if not systemd.is_busy(paths.UPDATE_UNIT):
        systemd.launch(paths.UPDATE_UNIT)
    return None


def _use(proxy: str | None) -> None:
    if proxy:
        os.environ.update(http_proxy=proxy, https_proxy=proxy)
