"""A saved run: a line of JSON that says what is measured, then a line for each sample."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from sparkwright.errors import BadInput
from sparkwright.measure import journal, saved
from sparkwright.measure.ladder import EFFORTS

KIND = "ladder"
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
    format: Literal[1] = 1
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
    lines = journal.read(path, KIND, "Name a .jsonl file from --save-dir, or a URL with http://")
    if not lines or not (run := _parse(path, lines)).samples:
        raise BadInput(f"{path} holds no sample yet. Run `sparkwright ladder` again to take some.")
    return run


@dataclass
class Writer:
    run: Run
    file: journal.Journal

    def add(self, sample: Sample) -> None:
        self.file.add(sample.model_dump_json())
        self.run.samples.append(sample)


@contextmanager
def writing(path: Path, header: Header) -> Iterator[Writer]:
    """Begins the run, or resumes it. The file is untouched if it is refused."""
    with journal.opened(path, KIND, "Give another --save-dir") as file:
        if file.found:
            run = _parse(path, file.found)
            _require_same(run, header.setup)
        else:
            run = Run(path, header, [])
            file.add(header.model_dump_json())
        yield Writer(run, file)


def _parse(path: Path, lines: list[journal.Line]) -> Run:
    first, *others = lines
    header, samples = saved.parse(Header, first.text, first.place, "Correct it"), []
    for line in others:
        sample = saved.parse(Sample, line.text, line.place, "Delete the line, and resuming takes that sample again")
        if sample.task not in header.setup.tasks or sample.effort not in EFFORTS:
            raise BadInput(f"{line.place}: no such task or effort in this run. Delete the line.")
        samples.append(sample)
    return Run(path, header, samples)


def _require_same(run: Run, setup: Setup) -> None:
    then, now = run.header.setup.model_dump(), setup.model_dump()
    if differences := [f"{key} {then[key]!r} (now {now[key]!r})" for key in now if then[key] != now[key]]:
        raise BadInput(
            f"{run.path} was measured with {'; '.join(differences)}, so it cannot be resumed. "
            "Give another --save-dir; --compare then sets the two runs side by side."
        )
