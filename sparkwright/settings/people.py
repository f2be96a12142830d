"""The inventory's file of people's keys, which `sparkwright keys` edits. It adds to `spark_keys`.

It is a .txt file so that neither Ansible nor the kit takes it for a list of hosts, and no variable can shadow it.
Its line of issued keys tells a key that was taken out from one that this checkout has never heard of.
An expiry stands at the start of its line, so that a kit which knows none refuses the line, and lets nobody in for ever.
"""

import fcntl
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from host.contract.roster import key_id, written
from sparkwright import user_files
from sparkwright.errors import BadInput

from . import yaml_file

FILE = "spark_keys.txt"
HEADER = "# format: 1. Who may use the servers: a key's hash, then a name. Safe to commit. See `sparkwright keys`."
ISSUED = "# issued, and revoked unless listed:"
HASH = r"sha256:[0-9a-f]{64}"
LONGEST_NAME = 64


class Entry(NamedTuple):
    name: str
    key_hash: str
    expires: str | None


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
                name, key_hash, _ = entry
                if name in keys or key_hash in keys.values():
                    raise ValueError("this name or this key is given twice. Keep one line")
                keys[name] = key_hash
        except ValueError as remedy:
            raise BadInput(f"{path}:{number}: {remedy}.") from None
    return keys


def issued(folder: Path) -> list[str]:
    """The ids of all keys that the file has held when `sparkwright keys` edited it."""
    with suppress(BadInput):  # `read` reports it
        return _issued(_lines(folder / FILE))
    return []


def expiries(folder: Path) -> dict[str, str]:
    """By the id of each key that has one."""
    with suppress(BadInput, ValueError):  # `read` reports it
        entries = filter(None, map(_entry, _lines(folder / FILE)))
        return {key_id(each.key_hash): each.expires for each in entries if each.expires}
    return {}


def add(folder: Path, name: str, key_hash: str, expires: str | None = None) -> None:
    with _editing(folder) as lines:
        if name in read(folder):  # by a command that ran at the same time
            raise BadInput(f"{folder / FILE}: {name} has a key already.")
        lines.append(f"expires {expires} {key_hash} {name}" if expires else f"{key_hash} {name}")
        _note_issued(lines, [*read(folder).values(), key_hash])


def remove(folder: Path, name: str, hashes: Iterable[str] = ()) -> None:
    """`hashes` are the name's keys in other files of the inventory."""
    with _editing(folder) as lines:
        _note_issued(lines, [*read(folder).values(), *hashes])
        lines[:] = [line for line in lines if not ((entry := _entry(line)) and entry.name == name)]


def _issued(lines: list[str]) -> list[str]:
    """A merge may leave several such lines."""
    noted = " ".join(line for line in lines if line.strip().startswith(ISSUED))
    return sorted(set(re.findall(r"\b[0-9a-f]{12}\b", noted)))


def _note_issued(lines: list[str], hashes: list[str]) -> None:
    ids = sorted({*_issued(lines), *map(key_id, hashes)})
    lines[:] = [line for line in lines if not line.strip().startswith(ISSUED)]
    lines.insert(1 if HEADER in lines[:1] else 0, " ".join([ISSUED, *ids]))


def _entry(line: str) -> Entry | None:
    if not (text := line.strip()) or text.startswith("#"):
        return None
    if found := re.fullmatch(rf"(?:expires\s+(\S+)\s+)?({HASH})\s+(.*)", text, re.IGNORECASE):
        return Entry(checked_name(found[3]), found[2].lower(), _time(found[1]) if found[1] else None)
    raise ValueError("write sha256:HEX, a space and a name, or have `sparkwright keys add NAME` write the line")


def _time(text: str) -> str:
    """With no zone, it would mean another moment in each checkout."""
    with suppress(ValueError, OverflowError):
        if (moment := datetime.fromisoformat(text)).tzinfo:
            return written(moment)
    raise ValueError("after `expires`, write a time with its zone, such as 2030-07-01T00:00:00+00:00")


def _lines(path: Path) -> list[str]:
    return yaml_file.content_of(path).splitlines() if path.exists() else []


@contextmanager
def _editing(folder: Path) -> Iterator[list[str]]:
    path, mutex = (folder / FILE).resolve(), os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(mutex, fcntl.LOCK_EX)
        yield (lines := _lines(path) or [HEADER])
        user_files.write(path, "".join(f"{line}\n" for line in lines))
    except OSError as error:
        raise BadInput(f"{folder / FILE}: cannot be written ({error.strerror}), and nothing was changed.") from error
    finally:
        os.close(mutex)
