"""The system's packages, as dpkg has them."""

import os
import re
import subprocess
from functools import lru_cache
from pathlib import Path

DATABASE, LOCK = Path("/var/lib/dpkg/status"), Path("/var/lib/dpkg/lock-frontend")
UNDER_THE_ENGINE = {
    "driver_libraries": r"libnvidia-compute-.*",
    "cuda": r"cuda-(nvcc|cudart)-[\d-]+",
    "libc": r"libc6",
    "python": r"python3\.\d+",
}


def installed() -> dict[str, str]:
    """The version of each, by its name."""
    return _query(DATABASE.stat().st_mtime_ns) if DATABASE.exists() else {}


def by_apts_names() -> dict[str, str]:
    """apt leaves the box's own architecture out of a name, where dpkg may not."""
    return {name.partition(":")[0]: version for name, version in installed().items()} | installed()


def under_the_engine() -> dict[str, str]:
    """The versions of what an engine loads when it starts. Empty if dpkg cannot tell."""
    found, versions = installed(), {}
    for part, pattern in UNDER_THE_ENGINE.items():
        matching = {found[name] for name in filter(re.compile(rf"({pattern})(:.*)?").fullmatch, found)}
        versions[part] = ", ".join(sorted(matching)) or "none"
    return versions if found else {}


def are_being_changed() -> bool:
    """Tests the lock that apt holds, without taking it."""
    try:
        with LOCK.open() as lock:
            os.lockf(lock.fileno(), os.F_TEST, 0)
    except (BlockingIOError, PermissionError):
        return True
    except FileNotFoundError:
        pass
    return False


@lru_cache(maxsize=1)
def _query(database_changed_at: int) -> dict[str, str]:
    command = [
        "dpkg-query",
        f"--admindir={DATABASE.parent}",
        "-Wf",
        "${db:Status-Status} ${binary:Package} ${Version}\n",
    ]
    rows = (line.split(" ") for line in subprocess.run(command, capture_output=True, text=True).stdout.splitlines())
    return {name: version for status, name, version in rows if status not in ("not-installed", "config-files")}
