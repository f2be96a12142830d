"""Files that are whole after a power cut."""

import errno
import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import TypeVar

from host.contract import wire
from host.contract.errors import Problem

FORMAT = 1
ROOM_BYTES = 64 << 20
T = TypeVar("T")


class Damaged(Problem):
    pass


def read(path: Path, kind: type[T]) -> T | None:
    try:
        content = json.loads(path.read_text())
        if content.pop("format") != FORMAT:
            raise Problem(f"{path} is in a format that this sparkwright does not know. Upgrade the kit.")
        return wire.parse(kind, content)
    except FileNotFoundError:
        return None
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise Damaged(f"{path} is damaged ({error}). Move it away and deploy again.") from error


def read_if_whole(path: Path, kind: type[T]) -> T | None:
    """For a file that can be made again."""
    try:
        return read(path, kind)
    except Damaged:
        return None


def has_room(folder: Path) -> bool:
    disk = os.statvfs(folder)
    has_inodes = disk.f_favail > 0 or disk.f_files == 0  # some file systems do not count them
    return disk.f_bavail * disk.f_frsize > ROOM_BYTES and has_inodes and not disk.f_flag & os.ST_RDONLY


def text(path: Path) -> str:
    """Empty if there is no such file."""
    return path.read_text("utf-8-sig", "replace") if path.exists() else ""


def write(path: Path, content: object, mode: int = 0o644, spare_bytes: int = 0) -> None:
    """Spare bytes are blanks at the end, into which `overwrite` can grow."""
    write_text(path, _dump(content) + " " * spare_bytes, mode)


def overwrite(path: Path, content: object) -> None:
    """For a full disk: writes within the blocks that the file has. Unlike `write`, a power cut can damage it."""
    with path.open("r+b") as file:
        found, dumped = os.fstat(file.fileno()), _dump(content).encode()
        if len(dumped) > max(found.st_size, found.st_blocks * 512):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))
        file.write(dumped.ljust(found.st_size))
        file.flush()
        os.fsync(file.fileno())


def write_text(path: Path, content: str, mode: int, group: str | None = None) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.new")
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "wb") as file:
            file.write(content.encode())
            file.flush()
            os.fsync(file.fileno())
        if group:
            shutil.chown(draft, group=group)
    except OSError:
        draft.unlink(missing_ok=True)
        raise
    _replace(draft, path)


def link(path: Path, target: Path) -> None:
    draft = path.with_name(f".{path.name}.new")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft.unlink(missing_ok=True)
    draft.symlink_to(target)
    _replace(draft, path)


def flush(folder: Path) -> None:
    """Puts a whole tree on the disk, before a marker declares it complete."""
    subprocess.run(["sync", "--file-system", folder], check=True)


def _dump(content: object) -> str:
    return wire.dump({"format": FORMAT} | (content if isinstance(content, dict) else vars(content)))


def _replace(draft: Path, path: Path) -> None:
    draft.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
