"""The inventory's file of people's keys, which `sparkwright keys` edits. It adds to `spark_keys`.

It is a .txt file so that neither Ansible nor the kit takes it for a list of hosts, and no variable can shadow it.
"""

import fcntl
import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sparkwright.errors import BadInput

from . import yaml_file

FILE = "spark_keys.txt"
HEADER = "# format: 1. Who may use the servers: a key's hash, then a name. Safe to commit. See `sparkwright keys`.\n"
HASH = r"sha256:[0-9a-f]{64}"
LONGEST_NAME = 64


def checked_name(name: str) -> str:
    """Raises ValueError with the remedy."""
    if not (name.isprintable() and name == name.strip() and 0 < len(name) <= LONGEST_NAME):
        raise ValueError(f"a name is 1 to {LONGEST_NAME} printable characters, with no space at either end")
    if name.startswith("("):
        raise ValueError("names that start with a bracket are the kit's own. Choose another")
    return unicodedata.normalize("NFC", name)  # a Mac may spell an accent as two characters


def read(folder: Path) -> dict[str, str]:
    """Each name's hash."""
    path, keys = folder / FILE, dict[str, str]()
    for number, line in enumerate(_lines(path), 1):
        try:
            if entry := _entry(line):
                name, key_hash = entry
                if name in keys or key_hash in keys.values():
                    raise ValueError("this name or this key is given twice. Keep one line")
                keys[name] = key_hash
        except ValueError as remedy:
            raise BadInput(f"{path}:{number}: {remedy}.") from None
    return keys


def add(folder: Path, name: str, key_hash: str) -> None:
    with _editing(folder) as lines:
        if name in read(folder):  # by a command that ran at the same time
            raise BadInput(f"{folder / FILE}: {name} has a key already.")
        ending = "\r\n" if lines and lines[0].endswith("\r\n") else "\n"
        if not lines:
            lines.append(HEADER)
        elif not lines[-1].endswith("\n"):
            lines[-1] += ending
        lines.append(f"{key_hash} {name}{ending}")


def remove(folder: Path, name: str) -> bool:
    """Whether the file had the name."""
    if name not in read(folder):
        return False
    with _editing(folder) as lines:
        lines[:] = [line for line in lines if not ((entry := _entry(line)) and entry[0] == name)]
    return True


def _entry(line: str) -> tuple[str, str] | None:
    if not (text := line.removeprefix("\ufeff").strip()) or text.startswith("#"):
        return None
    if found := re.fullmatch(rf"({HASH})\s+(.*)", text, re.IGNORECASE):
        return checked_name(found[2]), found[1].lower()
    raise ValueError("write sha256:HEX, a space and a name, or have `sparkwright keys add NAME` write the line")


def _lines(path: Path) -> list[str]:
    try:
        return re.findall(r"[^\n]*\n|[^\n]+", yaml_file.content_of(path).decode()) if path.exists() else []
    except UnicodeDecodeError:
        raise BadInput(f"{path}: not readable as text. Save it as UTF-8.") from None


@contextmanager
def _editing(folder: Path) -> Iterator[list[str]]:
    path, mutex = (folder / FILE).resolve(), os.open(folder, os.O_RDONLY)
    draft = path.with_name(f".{path.name}.new")
    try:
        fcntl.flock(mutex, fcntl.LOCK_EX)
        yield (lines := _lines(path))
        draft.write_bytes("".join(lines).encode())
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    except OSError as error:
        raise BadInput(f"{folder / FILE}: cannot be written ({error.strerror}), and nothing was changed.") from error
    finally:
        os.close(mutex)
