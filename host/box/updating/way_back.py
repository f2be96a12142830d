"""Keeps the packages that an update replaces, since Ubuntu's archive drops a version as soon as it has a newer one."""

import shutil
from contextlib import suppress
from pathlib import Path

from host.contract import paths
from host.contract.decisions.updating import way_back
from host.contract.errors import Problem
from host.contract.updates import Change, Update
from host.contract.wording import Say
from host.records import store
from host.system import apt, packages

REPACK = "dpkg-repack"


def keep(update: Update, say: Say) -> None:
    """What cannot be kept is no reason to stop. `commands` names it."""
    replaced = [change for change in update.changes if change.old not in (None, change.new)]
    still_offered = apt.offered(replaced)
    # A copy would pass an edited file off as the package's own, and the next upgrade would then overwrite it.
    names = [each.name for each in replaced if each.name not in still_offered and not apt.has_edited_files(each.name)]
    discard(update)
    paths.OLD_PACKAGES.mkdir(exist_ok=True)
    if names:
        say(f"Keeping {len(names)} of the present packages, as a way back")
        try:
            _install_the_tool(say)
            apt.run(REPACK, "--deb-option=-Zzstd", "--deb-option=-z1", *names, folder=paths.OLD_PACKAGES)
        except Problem as problem:
            say(f"Warning: they could not be kept. {problem}")
        store.flush(paths.OLD_PACKAGES)


def discard(update: Update) -> None:
    if not update.follows_a_failure:
        shutil.rmtree(paths.OLD_PACKAGES, ignore_errors=True)


def commands(changed: list[Change]) -> tuple[list[str], list[str]]:
    """Those that go back, and the packages that they leave as they are."""
    copies = {change.name: str(path) for change in changed for path in _copies_of(change)}
    return way_back(changed, apt.offered(changed), copies)


def _copies_of(change: Change) -> list[Path]:
    version = (change.old or "").split(":", 1)[-1]  # a file's name has no epoch
    return list(paths.OLD_PACKAGES.glob(f"{change.name}_{version}_*.deb"))


def _install_the_tool(say: Say) -> None:
    if REPACK not in (before := packages.by_apts_names()):
        apt.install(REPACK, say)
        with suppress(OSError), paths.PACKAGES_ADDED.open("a") as added:  # for `uninstall`
            added.writelines(f"{name}\n" for name in sorted(packages.by_apts_names().keys() - before.keys()))
