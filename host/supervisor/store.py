"""Files that are whole after a power cut."""

import json
import os
import subprocess
from dataclasses import fields
from pathlib import Path
from typing import Any

from .errors import Problem

FORMAT = 1


def read(path: Path) -> dict[str, Any] | None:
    try:
        content: dict[str, Any] = json.loads(path.read_text())
    except FileNotFoundError:
        return None
    except ValueError as error:
        raise Problem(f"{path} is damaged ({error}). Move it away and deploy again.") from error
    if content.pop("format", None) != FORMAT:
        raise Problem(f"{path} is in a format that this sparkwright does not know. Upgrade the kit.")
    return content


def known_to(record: Any, content: dict[str, Any]) -> dict[str, Any]:
    """Without the fields that only other versions of the kit have."""
    return {field.name: content[field.name] for field in fields(record) if field.name in content}


def write(path: Path, content: dict[str, Any], mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.new")
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "w") as file:
        json.dump({"format": FORMAT, **content}, file, indent=1)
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
