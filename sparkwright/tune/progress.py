"""How far a search has come. It is kept in a journal, from which the same command resumes."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from host.contract.manifest import id_of
from sparkwright import user_files
from sparkwright.errors import BadInput
from sparkwright.measure import journal, saved

from .search import Result, Step

FOLDER = ".tuning"  # in the inventory, whose reader passes over names with a dot
KIND, HEADER = "tune", '{"format":1,"kind":"tune"}'
REMEDY = "Delete the file to begin the search anew"


@dataclass
class Progress:
    results: list[Result] = field(default_factory=list)
    holder: str = ""  # the latest run's name on the host
    suspects: list[str] = field(default_factory=list)  # releases during whose trial the box went down

    def recall(self, number: int, step: Step) -> Result | None:
        """A search that is given the same results takes the same steps. What follows any other step is forgotten."""
        known = self.results[number] if number < len(self.results) else None
        is_the_same = known and (known.name, known.role, known.changes) == (step.name, step.role, step.changes)
        if known and is_the_same and not known.out_of_time:
            return known
        del self.results[number:]
        return None


@dataclass
class _Entry(Progress):
    """A line of the journal. Its results follow the first `kept` of those before it."""

    kept: int = 0
    format: Literal[1] = 1


def path_of(inventory: Path, *inputs: object) -> Path:
    """Another host, incumbent, load or set of candidates is another search."""
    return inventory / FOLDER / f"{id_of(json.dumps(inputs, default=vars))}.jsonl"


def load(path: Path) -> Progress:
    lines = journal.read(path, KIND, REMEDY)[1:] if path.exists() else []
    if (earlier := _earlier_format(path)).exists():
        lines.insert(0, journal.Line(str(earlier), user_files.read(earlier)))
    results: list[Result] = []
    entry = _Entry()
    for line in lines:
        entry = saved.parse(_Entry, line.text, line.place, REMEDY)
        results[entry.kept :] = entry.results
    return Progress(results, entry.holder, entry.suspects)


@contextmanager
def saving(path: Path, progress: Progress) -> Iterator[Callable[[], None]]:
    """Yields the function that saves what is new. A failure to write is reported, and the search goes on."""
    on_disk = list(progress.results)

    def save() -> None:
        kept = sum(then is now for then, now in zip(on_disk, progress.results, strict=False))
        entry = _Entry(progress.results[kept:], progress.holder, progress.suspects, kept)
        try:
            file.add(json.dumps(entry, default=vars))
            on_disk[:] = progress.results
        except journal.Unwritable as failure:
            print(failure, file=sys.stderr)

    with journal.opened(path, KIND, REMEDY) as file:
        if not file.found:
            file.add(HEADER)
        yield save


def create_folder(path: Path) -> None:
    try:
        path.parent.mkdir(exist_ok=True)
        (path.parent / ".gitignore").write_text("*\n")
    except OSError as error:
        raise BadInput(f"Cannot write in {path.parent}: {error.strerror}. The inventory must be writable.") from None


def remove(path: Path) -> None:
    _earlier_format(path).unlink(missing_ok=True)
    path.unlink(missing_ok=True)


def _earlier_format(path: Path) -> Path:
    """Earlier kits kept the whole progress as one JSON object, which reads as a first entry."""
    return path.with_suffix(".json")
