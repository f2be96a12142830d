"""Keeps the packages that an update replaces, since Ubuntu's archive drops a version as soon as it has a newer one."""

import shutil
from contextlib import suppress

from host.contract import paths
from host.contract.decisions.updating import way_back
from host.contract.errors import Problem
from host.contract.updates import Change
from host.contract.wording import Say
from host.records import store
from host.system import apt, packages

REPACK = "dpkg-repack"


def keep(changes: list[Change], say: Say) -> None:
    """What cannot be kept is no reason to stop. `commands` names it."""
    replaced = [change for change in changes if change.old not in (None, change.new)]
    still_offered = apt.offered(replaced)
    # A copy would pass an edited file off as the package's own, and the next upgrade would then overwrite it.
    names = [each.name for each in replaced if each.name not in still_offered and not apt.has_edited_files(each.name)]
    shutil.rmtree(paths.OLD_PACKAGES, ignore_errors=True)
    paths.OLD_PACKAGES.mkdir()
    if names:
        say(f"Keeping {len(names)} of the present packages, as a way back")
        try:
            _install_the_tool(say)
            apt.run(REPACK, "--deb-option=-Zzstd", "--deb-option=-z1", *names, folder=paths.OLD_PACKAGES)
        except Problem as problem:
            say(f"Warning: they could not be kept. {problem}")
        store.flush(paths.OLD_PACKAGES)


def commands(changed: list[Change]) -> tuple[list[str], list[str]]:
    """Those that go back, and the packages that they leave as they are."""
    copies = {path.name.partition("_")[0]: str(path) for path in paths.OLD_PACKAGES.glob("*.deb")}
    return way_back(changed, apt.offered(changed), copies)


def _install_the_tool(say: Say) -> None:
    if REPACK not in (before := packages.by_apts_names()):
        apt.install(REPACK, say)
        with suppress(OSError), paths.PACKAGES_ADDED.open("a") as added:  # for `uninstall`
            added.writelines(f"{name}\n" for name in sorted(packages.by_apts_names().keys() - before.keys()))
