"""apt and dpkg, for an update of the system."""

import hashlib
import os
import shutil
import subprocess
from collections import deque
from contextlib import suppress
from pathlib import Path

from host.contract import paths
from host.contract.errors import Problem
from host.contract.secrecy import redact
from host.contract.updates import Change, simulated
from host.contract.wording import Say

LISTS, REBOOT_REQUIRED = Path("/var/lib/apt/lists"), Path("/run/reboot-required")
REFRESH_SECONDS = 200  # a controller waits five minutes for an answer
ENVIRONMENT = {
    "DEBIAN_FRONTEND": "noninteractive",
    "APT_LISTCHANGES_FRONTEND": "none",
    "NEEDRESTART_SUSPEND": "1",
    "LC_ALL": "C",
}
KEEPING_EDITED_FILES = ("--force-confdef", "--force-confold")
UPGRADE = ("dist-upgrade", "--fix-broken")
TELLING = ("Get:", "Unpacking ", "Setting up ", "Removing ")


def refresh() -> None:
    """Every source must answer: with Ubuntu's news and not NVIDIA's, an update would leave a box half-updated."""
    run("timeout", "--verbose", str(REFRESH_SECONDS), "apt-get", "-qq", "update", "--error-on=any")


def freeze_lists() -> None:
    """From here on the update has lists of its own, so that it installs what was shown, even after a reboot."""
    shutil.rmtree(paths.UPDATE_LISTS, ignore_errors=True)
    shutil.copytree(LISTS, paths.UPDATE_LISTS)


def plan(frozen: bool = False) -> list[Change]:
    return simulated(run("apt-get", *(_frozen() if frozen else ()), "--simulate", *UPGRADE))


def held() -> list[str]:
    return run("apt-mark", "showhold").split()


def download(say: Say) -> None:
    _get(say, "--download-only", *UPGRADE)


def upgrade(say: Say) -> None:
    _get(say, *UPGRADE)


def install(package: str, say: Say) -> None:
    _get(say, "install", "--no-remove", "--no-install-recommends", package)


def offered(changes: list[Change]) -> list[str]:
    """The packages whose old version a source still has."""
    table = run("apt-cache", *_frozen(), "madison", *(change.name for change in changes)) if changes else ""
    rows = {tuple(map(str.strip, line.split("|")[:2])) for line in table.splitlines() if line.endswith("Packages")}
    return [change.name for change in changes if (change.name, change.old) in rows]


def has_edited_files(package: str) -> bool:
    """Among its configuration files."""
    for line in run("dpkg-query", "-Wf", "${Conffiles}\n", package).splitlines():
        name, _, digest = line.strip().rpartition(" ")
        with suppress(OSError):  # it was deleted, or the line ends in a flag such as "obsolete"
            if hashlib.md5(Path(name).read_bytes(), usedforsecurity=False).hexdigest() != digest:
                return True
    return False


def run(*command: str, say: Say | None = None, folder: Path | None = None) -> str:
    """Its output. If it fails, the Problem has the last lines."""
    lines = []
    with subprocess.Popen(
        command,
        cwd=folder,
        env=os.environ | ENVIRONMENT,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    ) as process:
        for line in process.stdout or ():
            lines.append(redact(line.rstrip(), []))
            if say and line.startswith(TELLING):
                say(lines[-1])
    if process.returncode:
        raise Problem("\n  ".join([f"{command[0]} failed:", *deque(filter(None, lines), 12)]))
    return "\n".join(lines)


def _get(say: Say, *arguments: str) -> None:
    with suppress(Problem):  # finishes what a power cut has broken off. What is left over, apt mends or reports
        run("dpkg", *KEEPING_EDITED_FILES, "--configure", "--pending", say=say)
    options = ["DPkg::Lock::Timeout=600", "Dpkg::Use-Pty=0", *(f"Dpkg::Options::={x}" for x in KEEPING_EDITED_FILES)]
    run("apt-get", "--yes", "--quiet", *_frozen(), *(f"--option={each}" for each in options), *arguments, say=say)


def _frozen() -> list[str]:
    return [f"--option=Dir::State::Lists={paths.UPDATE_LISTS}"]
