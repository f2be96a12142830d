"""The results so far, from which the same command resumes."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from checks.report import write
from host.contract.manifest import id_of
from sparkwright.errors import BadInput

from .search import Result, Step

FOLDER = ".tuning"  # in the inventory, whose reader passes over names with a dot


@dataclass
class Journal:
    format: Literal[1] = 1
    results: list[Result] = field(default_factory=list)
    holder: str = ""  # the latest run's name on the host
    suspects: list[str] = field(default_factory=list)  # releases during whose trial the box went down

    def recall(self, number: int, step: Step) -> Result | None:
        """A search that is given the same results takes the same steps. What follows any other step is forgotten."""
        known = self.results[number] if number < len(self.results) else None
        if known and (known.name, known.role, known.changes) == (step.name, step.role, step.changes):
            return known
        del self.results[number:]
        return None


def path_of(inventory: Path, *inputs: object) -> Path:
    """Another host, incumbent, load or set of candidates is another search."""
    return inventory / FOLDER / f"{id_of(json.dumps(inputs, default=vars))}.json"


def load(path: Path) -> Journal:
    try:
        return TypeAdapter(Journal).validate_json(path.read_bytes())
    except FileNotFoundError:
        return Journal()
    except OSError as error:
        raise BadInput(f"Cannot open {path}: {error.strerror}.") from None
    except ValidationError:
        raise BadInput(f"{path} is damaged, or from a newer kit. Delete it to begin the search anew.") from None


def save(path: Path, journal: Journal) -> None:
    """A failure to write is reported, and costs only the means to resume."""
    write(path, json.dumps(journal, default=vars, indent=1))


def make_room(path: Path) -> None:
    try:
        path.parent.mkdir(exist_ok=True)
        (path.parent / ".gitignore").write_text("*\n")
    except OSError as error:
        raise BadInput(f"Cannot write in {path.parent}: {error.strerror}. The inventory must be writable.") from None
