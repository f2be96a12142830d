"""Usage by day, in one file for each. It waits in memory while the disk is full."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from pathlib import Path

from host.contract import paths
from host.contract.errors import Problem
from host.contract.replies import Usage
from host.contract.servers import Server
from host.contract.usage import Day, Names, added, by_model, joined

from . import servers, store
from .locking import locked

KEPT_DAYS = 1100
DAY = r"\d{4}-\d\d-\d\d"


@dataclass(frozen=True)
class Stored:
    starts: Day


@dataclass(frozen=True)
class Tally:
    """What host/answer_guard/usage.py writes."""

    names: Names
    model: str = ""


def report(since: str = "") -> Usage:
    chosen = {day: starts for day, starts in days().items() if day >= since}
    return Usage({day: added(starts.values()) for day, starts in chosen.items()}, models=by_model(chosen.values()))


def days() -> dict[str, Day]:
    with locked(paths.UNSAVED_USAGE):
        parts = [*_stored(paths.USAGE), *_stored(paths.UNSAVED_USAGE), *_guards()]
    found: dict[str, Day] = {}
    for _, day, starts in parts:
        found[day] = joined(found.get(day, {}), starts)
    return dict(sorted(found.items()))


def collect(ended: Server | None = None) -> None:
    """Takes the guard's counts, which it keeps in a folder that an activation clears. `ended` has no guard now."""
    yesterday = f"{datetime.now(UTC) - timedelta(days=1):%F}"
    with locked(paths.UNSAVED_USAGE):
        for path, day, starts in _guards():
            if not _keep(day, starts):
                _add(paths.UNSAVED_USAGE, day, starts)
            has_ended = ended and path.parent == ended.guard_notes
            if has_ended or day < yesterday:  # or the guard may have just written more
                path.unlink()
        for path, day, starts in _stored(paths.UNSAVED_USAGE):
            if _keep(day, starts):
                path.unlink()


def take_in(restored: dict[str, Day]) -> None:
    with locked(paths.UNSAVED_USAGE):
        for day, starts in restored.items():
            _add(paths.USAGE, day, starts)


def _keep(day: str, starts: Day) -> bool:
    """Whether they are on the disk now."""
    with suppress(OSError):
        _add(paths.USAGE, day, starts)
        return True
    return False


def _add(folder: Path, day: str, starts: Day) -> None:
    path = folder / f"{day}.json"
    before = _day(path)
    if (after := joined(before, starts)) != before:
        folder.mkdir(mode=0o700, exist_ok=True)
        store.write(path, Stored(after), mode=0o600)
    for oldest in [] if before else sorted(folder.glob("[0-9]*.json"))[:-KEPT_DAYS]:
        oldest.unlink()


def _stored(folder: Path) -> list[tuple[Path, str, Day]]:
    return [(path, path.stem, _day(path)) for path in folder.glob("*.json") if re.fullmatch(DAY, path.stem)]


def _day(path: Path) -> Day:
    """Empty if the file is damaged or gone."""
    with suppress(FileNotFoundError):
        found = path.stat()
        return _read_day(path, (found.st_ino, found.st_mtime_ns, found.st_size))
    return {}


@lru_cache(maxsize=KEPT_DAYS + 100)
def _read_day(path: Path, _version: object) -> Day:
    stored = store.read_if_whole(path, Stored)
    return stored.starts if stored else {}


def _guards() -> list[tuple[Path, str, Day]]:
    found = []
    for path in (path for server in servers.on_this_box() for path in server.guard_notes.glob("usage-*.json")):
        named = re.fullmatch(rf"usage-({DAY})-(\w+)", path.stem)
        with suppress(Problem, OSError):
            if named and (tally := store.read(path, Tally)):
                found.append((path, named[1], {f"{named[2]} {tally.model}".strip(): tally.names}))
    return found
