"""A file of JSON lines from which `ladder` or `tune` resumes. Its first line is a header that names its kind.

Lines are only added, and each is synced to the disk. A power cut can still leave half a line or zeros at the end,
even half a character, so the file is read as bytes. That unfinished line is ignored, and the next write replaces it.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

from pydantic_core import from_json

from sparkwright.errors import BadInput, Failure

MAX_BYTES = 256 << 20  # a ladder with the most samples is larger than any file that a user writes


class Unwritable(Failure):
    pass


class Line(NamedTuple):
    place: str
    text: str


def read(path: Path, kind: str, remedy: str) -> list[Line]:
    """`remedy` is what the user should do if the file cannot be opened, or is no journal of this kind."""
    with _open(path, "rb", remedy) as file:
        return _lines(path, _finished_part(file.read(), kind), kind, remedy)


class Journal:
    def __init__(self, path: Path, file: BinaryIO, kind: str, remedy: str) -> None:
        self._path, self._file = path, file
        file.seek(0)
        finished = _finished_part(file.read(), kind)
        self.found = _lines(path, finished, kind, remedy)  # the lines that it had when it was opened
        self._size = len(finished)
        self._lacks_newline = bool(finished) and not finished.endswith(b"\n")

    def add(self, line: str) -> None:
        data = rest = b"\n" * self._lacks_newline + line.encode() + b"\n"
        try:
            self._file.truncate(self._size)
            while rest:
                rest = rest[self._file.write(rest) :]
            os.fsync(self._file.fileno())
        except OSError as error:
            raise Unwritable(
                f"Cannot write {self._path}: {error.strerror}. Make room, then run this again to resume."
            ) from None
        self._size, self._lacks_newline = self._size + len(data), False


@contextmanager
def opened(path: Path, kind: str, remedy: str) -> Iterator[Journal]:
    """For one writer at a time. A file that exists stays as it is until a line is added."""
    with _open(path, "a+b", remedy) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BadInput(f"Another {kind} is writing {path}. Let it end first.") from None
        yield Journal(path, file, kind, remedy)


def _open(path: Path, mode: Literal["rb", "a+b"], remedy: str) -> BinaryIO:
    try:
        if path.exists() and (not path.is_file() or path.stat().st_size > MAX_BYTES):
            raise BadInput(f"{path} is not a plain file of at most {MAX_BYTES >> 20} MiB. {remedy}.")
        if mode != "rb":
            path.parent.mkdir(parents=True, exist_ok=True)
        return path.open(mode, buffering=0)
    except OSError as error:
        raise BadInput(f"Cannot open {path}: {error.strerror}. {remedy}.") from None


def _finished_part(content: bytes, kind: str) -> bytes:
    before, newline, last = content.rpartition(b"\n")
    header, written = f'{{"format":1,"kind":"{kind}"'.encode(), last.rstrip(b"\0")
    # A file of one line may be someone's notes, which must not be taken for a torn header and overwritten.
    may_be_torn = bool(before.strip()) or written[: len(header)] == header[: len(written)]
    return before + newline if may_be_torn and _json(last) is None else content


def _lines(path: Path, content: bytes, kind: str, remedy: str) -> list[Line]:
    try:
        texts = content.decode("utf-8-sig").split("\n")
    except UnicodeDecodeError:
        raise BadInput(f"{path}: not readable as text. Save it as UTF-8.") from None
    lines = [Line(f"{path}, line {number}", text) for number, text in enumerate(texts, 1) if text.strip()]
    if lines and not (isinstance(header := _json(lines[0].text), dict) and header.get("kind") == kind):
        raise BadInput(f"{path} is not a saved run of {kind}. {remedy}.")
    return lines


def _json(text: str | bytes) -> object:
    try:
        return from_json(text)
    except ValueError:
        return None
