"""The record of the system's latest update. It outlasts reboots, and so lets the update go on after one."""

from host.contract import paths
from host.contract.decisions.updating import keeps_servers_down
from host.contract.errors import Problem
from host.contract.updates import Update
from host.system import machine, systemd

from . import store

SPARE_BYTES = 64 << 10


def latest() -> Update | None:
    return store.read_if_whole(paths.UPDATE_RECORD, Update)


def save(update: Update) -> None:
    try:
        store.write(paths.UPDATE_RECORD, update, spare_bytes=SPARE_BYTES)
    except OSError:  # the packages have filled the disk, and the servers must still come back
        store.overwrite(paths.UPDATE_RECORD, update)


def hand_over(update: Update) -> None:
    """To the unit, which from then on also starts at each boot."""
    systemd.systemctl("enable", paths.UPDATE_UNIT)
    store.flush(paths.UPDATE)
    save(update)
    systemd.launch(paths.UPDATE_UNIT)


def at_work() -> Update | None:
    """An update whose unit was stopped by hand stands in nobody's way."""
    update = latest()
    return update if update and update.is_under_way and systemd.is_busy(paths.UPDATE_UNIT) else None


def described(update: Update) -> str:
    return f"{update.by} is updating the system, which is in phase '{update.phase}'. `sparkwright update` follows it."


def require_none() -> None:
    if update := at_work():
        raise Problem(described(update))


def why_servers_are_down() -> str | None:
    """Meanwhile no engine starts, no door opens and no check runs."""
    update = at_work()
    return described(update) if update and keeps_servers_down(update, machine.boot_id()) else None
