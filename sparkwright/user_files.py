"""Reads every file that a user names, and writes those that the kit keeps for them."""

import io
import os
import shutil
import tempfile
from pathlib import Path
from typing import BinaryIO

from sparkwright.errors import BadInput

MAX_CHARACTERS = 64 << 20


class NotText(BadInput):
    pass


def read(path: Path) -> str:
    """Its lines end in \\n, however they were saved."""
    try:
        with path.open("rb") as file:
            return text_of(file, str(path))
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}. Name a file that you can read.") from error


def text_of(stream: BinaryIO, name: str) -> str:
    try:
        with io.TextIOWrapper(stream, "utf-8-sig") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except UnicodeDecodeError:
        raise NotText(f"{name}: not readable as text. Save it as UTF-8.") from None
    if len(text) > MAX_CHARACTERS:
        raise BadInput(f"{name}: larger than {MAX_CHARACTERS >> 20} MiB. Name a smaller file.")
    return text


def write(path: Path, content: str | bytes, mode: int | None = None) -> None:
    """Replaces the file in one step, or raises OSError and leaves it as it was.

    With no `mode`, a file keeps its permissions. A link is replaced, so resolve a path to write through one.
    """
    with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as private:
        draft = Path(private, path.name)
        with draft.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        if mode is not None:
            draft.chmod(mode)
        elif path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
