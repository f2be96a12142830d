"""A saved run: a line of JSON that says what is measured, then a line for each sample."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, BinaryIO, Literal

from pydantic import BaseModel, Field, ValidationError
from pydantic_core import from_json

from sparkwright.errors import BadInput, Failure
from sparkwright.measure.ladder import EFFORTS

FORMAT = 1
MAX_BYTES = 256 << 20
OPENING = b'{"format":1,"kind":"ladder",'
Count = Annotated[int, Field(ge=0, lt=2**31)]


class Setup(BaseModel):
    """What must stay the same for samples to belong together."""

    model: str
    weights: str | None
    release: str | None
    raw: bool
    max_tokens: Count
    tasks: dict[str, str]


class Header(BaseModel):
    format: int = FORMAT
    kind: Literal["ladder"] = "ladder"
    name: str
    started: str
    setup: Setup


class Sample(BaseModel):
    task: str
    effort: str
    outcome: Literal["passed", "wrong", "empty"]
    fault: str | None
    out_of_tokens: bool
    reasoning_tokens: Count
    estimated: bool
    completion_tokens: Count
    seconds: float = Field(ge=0, allow_inf_nan=False)
    reasoning_end: str
    answer_end: str


@dataclass
class Run:
    path: Path
    header: Header
    samples: list[Sample]


def load(path: Path) -> Run:
    with _opened(path, "rb") as file:
        run, _ = _parse(path, file.read())
    if run is None or not run.samples:
        raise BadInput(f"{path} holds no sample yet. Run `sparkwright ladder` again to take some.")
    return run


@dataclass
class Journal:
    run: Run
    file: BinaryIO

    def add(self, sample: Sample) -> None:
        _append(self.file, self.run.path, sample)
        self.run.samples.append(sample)


@contextmanager
def journal(path: Path, header: Header) -> Iterator[Journal]:
    """Begins the run, or takes it up where it stopped. The file is untouched if it is refused."""
    with _opened(path, "a+b") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BadInput(f"Another ladder is writing {path}. Let it end, or give another --save-dir.") from None
        file.seek(0)
        content = file.read()
        run, whole = _parse(path, content)
        if run:
            _require_same(run, header.setup)
        file.truncate(whole)
        if run is None:
            _append(file, path, header)
        elif not content[:whole].endswith(b"\n"):
            file.write(b"\n")
        yield Journal(run or Run(path, header, []), file)


def _opened(path: Path, mode: Literal["rb", "a+b"]) -> BinaryIO:
    try:
        if path.exists() and (not path.is_file() or path.stat().st_size > MAX_BYTES):
            raise BadInput(f"{path} is not a plain file of at most {MAX_BYTES >> 20} MiB. Name a saved run.")
        if mode != "rb":
            path.parent.mkdir(parents=True, exist_ok=True)
        return path.open(mode, buffering=0)
    except OSError as error:
        remedy = "Name a saved run, or a URL with http://" if mode == "rb" else "Give another --save-dir"
        raise BadInput(f"Cannot open {path}: {error.strerror}. {remedy}.") from None


def _append(file: BinaryIO, path: Path, record: BaseModel) -> None:
    rest = record.model_dump_json().encode() + b"\n"
    try:
        while rest:
            rest = rest[file.write(rest) :]
        os.fsync(file.fileno())
    except OSError as error:
        raise Unwritable(f"Cannot write {path}: {error.strerror}. Make room, then run this again to resume.") from None


class Unwritable(Failure):
    """Unlike a server's failure, this is not waited out."""


def _parse(path: Path, content: bytes) -> tuple[Run | None, int]:
    """The run, and how many of the bytes are whole records. A power cut can leave half a line, or zeros."""
    before, _, last = content.rpartition(b"\n")
    begun = last.rstrip(b"\0")
    ours = bool(before.strip()) or begun[: len(OPENING)] == OPENING[: len(begun)]
    whole = len(content) - len(last) * (ours and _json(last) is None)
    lines = [(number, line) for number, line in enumerate(content[:whole].split(b"\n"), 1) if line.strip()]
    if not lines:
        return None, 0
    first = _json(lines[0][1])
    if not isinstance(first, dict) or first.get("kind") != "ladder":
        raise BadInput(f"{path} is not a saved run. Those are the .jsonl files, in UTF-8, that go into --save-dir.")
    if first.get("format") != FORMAT:
        raise BadInput(f"{path} has format {first.get('format')!r}, and this version reads {FORMAT}. Upgrade the kit.")
    number, samples = lines[0][0], []
    try:
        header = Header.model_validate(first)
        for number, line in lines[1:]:
            samples.append(sample := Sample.model_validate(_json(line)))
            if sample.task not in header.setup.tasks or sample.effort not in EFFORTS:
                raise BadInput(f"{path}, line {number}: no such task or effort in this run. Delete the line.")
    except ValidationError as error:
        mistake = error.errors()[0]
        what = f"{'.'.join(map(str, mistake['loc']))}: {mistake['msg']}" if mistake["loc"] else "not a whole record"
        remedy = "Correct it" if number == lines[0][0] else "Delete the line, and resuming takes that sample again"
        raise BadInput(f"{path}, line {number}: {what}. {remedy}.") from None
    return Run(path, header, samples), whole


def _json(line: bytes) -> object:
    try:
        return from_json(line.decode("utf-8-sig"))
    except ValueError:
        return None


def _require_same(run: Run, setup: Setup) -> None:
    then, now = run.header.setup.model_dump(), setup.model_dump()
    if differences := [f"{key} {then[key]!r} (now {now[key]!r})" for key in now if then[key] != now[key]]:
        raise BadInput(
            f"{run.path} was measured with {'; '.join(differences)}, so it cannot be resumed. "
            "Give another --save-dir; --compare then sets the two runs side by side."
        )
