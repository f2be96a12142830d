"""The course of an update. However it goes, the servers that ran before it are started again."""

import shlex
from collections.abc import Collection
from typing import get_args

from host.contract.updates import Change, Phase, Update
from host.contract.wire import Json

MOST_TRIES = 4  # of one phase, so that a box which keeps going down in it gets its servers back
ORDER: tuple[Phase, ...] = get_args(Phase)
WITH_SERVERS_DOWN = ("stopping", "installing", "flashing", "rebooting")


def advance(update: Update, failure: str, boot_id: str) -> None:
    """Ends the present phase. Only the first failure is kept, as the others follow from it."""
    update.failure = update.failure or failure
    if update.failure and update.phase == "flashing" and update.reboots:
        update.phase = "rebooting"  # the packages are in, and a new driver works only after a reboot
    elif update.failure:
        update.phase = "starting" if update.phase in WITH_SERVERS_DOWN else "ended"
    else:
        update.phase = next(phase for phase in ORDER[ORDER.index(update.phase) + 1 :] if _applies(phase, update))
    update.tries, update.boot_id = 0, boot_id


def _applies(phase: Phase, update: Update) -> bool:
    is_worker = update.node == "worker"
    wanted = {"ready": is_worker, "flashing": update.firmware, "rebooting": update.reboots, "verifying": not is_worker}
    return bool(wanted.get(phase, True))


def leaves_a_way_back_in_use(update: Update) -> bool:
    """Its old packages are still needed, since no update has passed after it failed."""
    return bool(update.failure) and (bool(update.changed) or update.follows_a_failure)


def may_reboot_unplanned(running_kernel: str, newest_kernel: str | None) -> bool:
    """Only a plan with a reboot has had its kernel judged."""
    return newest_kernel in (None, running_kernel)


def has_rebooted(update: Update, boot_id: str) -> bool:
    return update.phase == "rebooting" and update.boot_id != boot_id


def keeps_servers_down(update: Update, boot_id: str) -> bool:
    """So that no engine starts on a half-installed system, as it would after a power cut."""
    return update.phase in WITH_SERVERS_DOWN and not has_rebooted(update, boot_id)


def failed_checks(report: Json) -> list[str]:
    """Those of a run of `verify` that count against an update. A speed that people's requests have hidden does not."""
    counts = [check for check in report["checks"] if check["status"] == "fail" or _is_lost(check, report)]
    return [f"Check {check['name']}: {check['detail']}" for check in counts]


def _is_lost(check: Json, report: Json) -> bool:
    is_required = check["name"] in report.get("required", [])
    return check["status"] == "skip" and is_required and not check["figures"].get("other_traffic")


def what_changed(planned: list[Change], installed: dict[str, str]) -> list[Change]:
    now = (Change(change.name, change.old, installed.get(change.name)) for change in planned)
    return [change for change in now if change.old != change.new]


def way_back(changed: list[Change], offered: Collection[str], copies: dict[str, str]) -> tuple[list[str], list[str]]:
    """The commands, and the packages that they leave as they are.

    apt's sources still have the old versions of the `offered` packages, and `copies` has the files of others.
    """
    words, lost = [], []
    for change in changed:
        if change.old is None:
            words.append(f"{change.name}-")
        elif change.name in copies:
            words.append(copies[change.name])
        elif change.name in offered:
            words.append(f"{change.name}={change.old}")
        else:
            lost.append(change.name)
    install = shlex.join(["sudo", "apt-get", "install", "--allow-downgrades", *words])
    return [install, "sudo reboot"] if words else [], lost
