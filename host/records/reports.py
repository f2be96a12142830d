"""The reports of each release's gate and warm-up."""

import time
from collections.abc import Iterator
from pathlib import Path

from host.contract import paths

from . import store


def of_gate(release_id: str) -> Path:
    return _folder() / f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{release_id}.json"


def of_trial(release_id: str) -> Path:
    """Not among the gate's own reports, from which a lost state learns its good releases."""
    return paths.UNSAVED_REPORTS / f"trial-{release_id}.json"


def of_warm_up(release_id: str) -> Path:
    return _folder() / f"warm-up-{release_id}.json"


def oldest_first() -> list[Path]:
    return sorted(paths.REPORTS.glob("2*Z-*.json"))


def outcomes() -> Iterator[tuple[str, bool]]:
    """Each gate's release, and whether it passed."""
    for path in oldest_first():
        if report := store.read_if_whole(path, dict):
            yield path.stem.rpartition("-")[2], report.get("passed") is True


def _folder() -> Path:
    """A full disk must not fail a release that answers."""
    return paths.REPORTS if store.has_room(paths.VAR) else paths.UNSAVED_REPORTS
