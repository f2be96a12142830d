"""Checks a runtime against the RECORD file of each wheel in it, and that its bytecode can be loaded."""

import csv
import hashlib
import marshal
import re
from base64 import urlsafe_b64encode
from collections import defaultdict
from importlib.util import MAGIC_NUMBER, cache_from_source
from pathlib import Path
from typing import NamedTuple

BYTECODE_HEADER = 16


class Entry(NamedTuple):
    """What a wheel says of one of its files."""

    wheel: str
    digest: str
    size: int


def damaged_wheels(site_packages: Path, lock: str, installed_at: float, thorough: bool) -> dict[str, str]:
    """By each wheel's name, one of its files that is missing or changed.

    Unless `thorough`, only files written since the install are read.
    """
    folders = {_normal(path.name.partition("-")[0]): path for path in site_packages.glob("*.dist-info")}
    damaged = {}
    entries: defaultdict[str, list[Entry]] = defaultdict(list)  # wheels may share a file, and the last one wrote it
    for wheel in re.findall(r"^([\w.-]+)==", lock, re.MULTILINE):
        folder = folders.get(_normal(wheel))
        recorded = _recorded(wheel, folder) if folder else {}
        if not recorded:
            damaged[wheel] = "RECORD"
        for name, entry in recorded.items():
            entries[name].append(entry)
    for name, claims in entries.items():
        if not _is_sound(site_packages / name, claims, installed_at, thorough):
            damaged |= {claim.wheel: name for claim in claims}
        elif thorough and name.endswith(".py") and not _can_be_loaded(site_packages / name):
            damaged |= {claim.wheel: cache_from_source(name) for claim in claims}
    return damaged


def _recorded(wheel: str, dist_info: Path) -> dict[str, Entry]:
    """Not through importlib.metadata, which leaves out the files that are missing."""
    try:
        with (dist_info / "RECORD").open(encoding="utf-8", newline="") as record:
            return {
                name: Entry(wheel, digest.removeprefix("sha256=").rstrip("="), int(size))
                for name, digest, size in csv.reader(record)
                if digest.startswith("sha256=") and not name.endswith(".pyc")  # the installer compiles its own
            }
    except (OSError, ValueError, csv.Error):
        return {}


def _is_sound(path: Path, claims: list[Entry], installed_at: float, thorough: bool) -> bool:
    try:
        found = path.stat()
        if found.st_mtime <= installed_at:
            # Some wheels are patched after their RECORD is made. Damage on a disk keeps a file's size, or empties it.
            recorded_wrongly = found.st_size not in (0, *(claim.size for claim in claims))
            if recorded_wrongly or not thorough:
                return True
        with path.open("rb") as file:
            digest = urlsafe_b64encode(hashlib.file_digest(file, "sha256").digest()).decode().rstrip("=")
    except OSError:
        return False
    return any(digest == claim.digest for claim in claims)


def _can_be_loaded(module: Path) -> bool:
    """No RECORD covers bytecode. Python does without it if it is gone or its header is wrong, and else trusts it."""
    try:
        bytecode = Path(cache_from_source(module)).read_bytes()
        if len(bytecode) >= BYTECODE_HEADER and bytecode.startswith(MAGIC_NUMBER):
            marshal.loads(bytecode[BYTECODE_HEADER:])
    except (EOFError, ValueError, TypeError, SystemError, MemoryError):
        return False
    except OSError:
        pass
    return True


def _normal(wheel: str) -> str:
    return re.sub(r"[-_.]+", "_", wheel).lower()
