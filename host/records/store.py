"""Files that are whole after a power cut."""

import json
import os
import subprocess
from pathlib import Path
from typing import TypeVar

from host.contract import wire
from host.contract.errors import Problem

FORMAT = 1
T = TypeVar("T")


def read(path: Path, kind: type[T]) -> T | None:
    try:
        content = json.loads(path.read_text())
        if content.pop("format", None) != FORMAT:
            raise Problem(f"{path} is in a format that this sparkwright does not know. Upgrade the kit.")
        return wire.parse(kind, content)
    except FileNotFoundError:
        return None
    except (ValueError, TypeError, AttributeError) as error:
        raise Problem(f"{path} is damaged ({error}). Move it away and deploy again.") from error


def write(path: Path, content: object, mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.new")
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "w") as file:
        file.write(wire.dump({"format": FORMAT} | (content if isinstance(content, dict) else vars(content))))
        file.flush()
        os.fsync(file.fileno())
    _replace(draft, path)


def link(path: Path, target: Path) -> None:
    draft = path.with_name(f".{path.name}.new")
    draft.unlink(missing_ok=True)
    draft.symlink_to(target)
    _replace(draft, path)


def flush(folder: Path) -> None:
    """Puts a whole tree on the disk, before a marker declares it complete."""
    subprocess.run(["sync", "--file-system", folder], check=True)


def _replace(draft: Path, path: Path) -> None:
    draft.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
