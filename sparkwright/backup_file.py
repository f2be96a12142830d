"""A backup's file: gzipped JSON, `{"format": 1, "at": TIME, "hosts": {NAME: backup}}`. gzip's checksum finds damage."""

import gzip
import json
import os
import zlib
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from host.contract import wire
from host.contract.backup import Backup
from sparkwright import user_files
from sparkwright.errors import BadInput, Failure
from sparkwright.times import ago

FORMAT = 1
MAX_BYTES = 256 << 20


def read(path: Path) -> dict[str, Backup]:
    try:
        with gzip.open(path) as file:
            text = file.read(MAX_BYTES)  # one that is cut off here is no JSON
        content = json.loads(text)
        if content["format"] != FORMAT:
            raise BadInput(f"{path} is in a format that this sparkwright does not know. Upgrade the kit.")
        hosts = wire.parse(dict[str, Backup], content["hosts"])
        hosts = {name: replace(backup, at=backup.at or content["at"]) for name, backup in hosts.items()}
        for backup in hosts.values():
            age(backup)
            "".join([*backup.owner_keys, *backup.api_keys, *backup.router_keys]).encode()  # must be writable
    except (gzip.BadGzipFile, EOFError, zlib.error, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise BadInput(f"{path} is damaged, or is no backup. Nothing was changed. Name another file.") from None
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}. Name a file that `sparkwright backup` wrote.") from None
    return hosts


def age(backup: Backup) -> str:
    return f"from {datetime.fromisoformat(backup.at):%F %R} UTC, {ago(backup.at)}"


def replaceable(path: Path) -> dict[str, Backup]:
    """What the file holds now. Only an earlier backup, or an empty file, may be in the way."""
    if path.is_dir() or not os.access(path.parent, os.W_OK) or not path.parent.is_dir():
        raise BadInput(f"{path} cannot be written. Name a file in a folder of yours.")
    if path.exists() and not path.is_file():
        raise BadInput(f"{path} is not a plain file. Name another.")
    return read(path) if path.exists() and path.stat().st_size else {}


def write(path: Path, hosts: dict[str, Backup]) -> Path | None:
    """Carries forward the hosts that only the earlier backup has, and returns where that backup went."""
    now, before = datetime.now(UTC), replaceable(path)
    at = now.isoformat(timespec="seconds")
    entries = before | {name: replace(backup, at=at) for name, backup in hosts.items()}
    content = json.dumps({"format": FORMAT, "at": at, "hosts": entries}, default=vars)
    # A backup from before a wipe holds more than any later one, so none may take its place.
    is_from_before_a_wipe = any(_installations(before[name]) - _installations(entries[name]) for name in before)
    path = path.resolve()
    earlier = path.with_name(path.name + (f".before-{now:%Y%m%dT%H%M%S}" if is_from_before_a_wipe else "~"))
    try:
        if before:
            user_files.write(earlier, path.read_bytes(), 0o600)
        user_files.write(path, gzip.compress(content.encode()), 0o600)
    except OSError as error:
        raise Failure(f"{path}: {error.strerror}. Mend that, and run this again.") from error
    return earlier if before else None


def _installations(backup: Backup) -> set[str]:
    return {backup.installation, backup.router_installation} - {""}
