"""A backup's file: gzipped JSON, `{"format": 1, "at": TIME, "hosts": {NAME: backup}}`. gzip's checksum finds damage."""

import gzip
import json
import os
import tempfile
import zlib
from datetime import UTC, datetime
from pathlib import Path

from host.contract import wire
from host.contract.backup import Backup
from sparkwright.errors import BadInput, Failure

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
        for backup in hosts.values():
            "".join([backup.installation, *backup.owner_keys, *backup.api_keys, *backup.router_keys]).encode()
    except (gzip.BadGzipFile, EOFError, zlib.error, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise BadInput(f"{path} is damaged, or is no backup. Nothing was changed. Name another file.") from None
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}. Name a file that `sparkwright backup` wrote.") from None
    return hosts


def require_writable(path: Path) -> None:
    """Only an earlier backup, or an empty file, may be in the way."""
    if path.is_dir() or not os.access(path.parent, os.W_OK) or not path.parent.is_dir():
        raise BadInput(f"{path} cannot be written. Name a file in a folder of yours.")
    if path.exists() and not (path.is_file() and path.stat().st_size == 0):
        if not path.is_file():
            raise BadInput(f"{path} is not a plain file. Name another.")
        read(path)


def write(path: Path, hosts: dict[str, Backup]) -> Path | None:
    """Returns where an earlier backup went: it may be from before a wipe, and so hold more than this one."""
    content = {"format": FORMAT, "at": datetime.now(UTC).isoformat(timespec="seconds"), "hosts": hosts}
    path, earlier = path.resolve(), None
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            draft.touch(0o600)
            with draft.open("wb") as file:
                file.write(gzip.compress(json.dumps(content, default=vars).encode()))
                file.flush()
                os.fsync(file.fileno())
            if path.exists() and path.stat().st_size:
                earlier = path.replace(path.with_name(f"{path.name}~"))
            draft.replace(path)
    except OSError as error:
        raise Failure(f"{path}: {error.strerror}. Mend that, and run this again.") from error
    return earlier
