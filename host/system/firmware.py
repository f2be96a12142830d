"""The box's firmware, through fwupd."""

import json
import shutil
import subprocess

from host.contract.errors import Problem
from host.contract.updates import Change

NOTHING_TO_DO = 2


def plan() -> list[Change]:
    if not shutil.which("fwupdmgr"):
        raise Problem("This host has no fwupdmgr. Install fwupd, or leave --firmware out.")
    _fwupdmgr("refresh", "--force")
    try:
        devices = json.loads(_fwupdmgr("get-updates", "--json") or "{}").get("Devices", [])
    except ValueError as error:
        raise Problem(f"The answer of `fwupdmgr get-updates --json` is not JSON ({error}).") from error
    newer = (each for each in devices if each.get("Releases"))
    return [Change(each.get("Name", "a device"), each.get("Version"), each["Releases"][0]["Version"]) for each in newer]


def stage() -> None:
    """The next boot writes it."""
    _fwupdmgr("upgrade", "--assume-yes", "--no-reboot-check")


def _fwupdmgr(*arguments: str) -> str:
    result = subprocess.run(["fwupdmgr", *arguments], input="", capture_output=True, errors="replace")
    if result.returncode not in (0, NOTHING_TO_DO):
        raise Problem(f"fwupdmgr {arguments[0]} failed: {(result.stderr or result.stdout).strip()[-600:]}")
    return "" if result.returncode else result.stdout
