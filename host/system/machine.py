"""Readings of the machine: its boot, its versions and its memory."""

import os
import platform
import re
import shlex
from contextlib import suppress
from pathlib import Path

from host.contract.memory import parse_meminfo
from host.contract.wording import dgx_version

from . import packages


def boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def fingerprint() -> dict[str, str]:
    """What a verdict rests on besides the release: an update of any of it makes the box unverified."""
    return {
        "kernel": platform.release(),
        "driver": driver(),
        "os": _os_name(),
        "dgx_os": dgx_version(_text("/etc/dgx-release")) or "none",
        **packages.under_the_engine(),
    }


def driver() -> str:
    return _text("/sys/module/nvidia/version").strip() or "none"


def total_and_available() -> tuple[int, int]:
    meminfo = parse_meminfo(Path("/proc/meminfo").read_text())
    return meminfo["MemTotal"], meminfo["MemAvailable"]


def free_share_of_disk(folder: Path) -> float:
    """Of its bytes or its inodes, whichever is less. Some file systems do not count inodes."""
    disk = os.statvfs(folder)
    in_use = disk.f_blocks - disk.f_bfree
    return min(disk.f_bavail / (in_use + disk.f_bavail or 1), disk.f_favail / disk.f_files if disk.f_files else 1)


def drop_page_cache() -> None:
    """CUDA counts cached files as memory in use, so a start can fail after the weights were downloaded or hashed."""
    with suppress(OSError):  # a container may not
        Path("/proc/sys/vm/drop_caches").write_text("1")


def _os_name() -> str:
    """Not from `platform`, which reads it once, and would hide an update from a unit that keeps running."""
    names = re.findall(r"^PRETTY_NAME=(.*)", _text("/etc/os-release"), re.MULTILINE)
    return " ".join(shlex.split(names[-1])) if names else "Linux"


def _text(path: str) -> str:
    return Path(path).read_text(errors="replace") if Path(path).exists() else ""
