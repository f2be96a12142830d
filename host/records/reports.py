"""The reports of each release's gate and warm-up."""

import time
from collections.abc import Iterator
from pathlib import Path

from host.contract import paths
from host.contract.servers import Server

from . import store


def of_gate(server: Server, release_id: str) -> Path:
    return _folder(server) / f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{release_id}.json"


def of_trial(server: Server, release_id: str) -> Path:
    """Not among the gate's own reports, from which a lost state learns its good releases."""
    return server.unsaved_reports / f"trial-{release_id}.json"


def of_warm_up(server: Server, release_id: str) -> Path:
    return _folder(server) / f"warm-up-{release_id}.json"


def oldest_first(server: Server) -> list[Path]:
    return sorted(server.reports.glob("2*Z-*.json"))


def outcomes(server: Server) -> Iterator[tuple[str, bool]]:
    """Each gate's release, and whether it passed."""
    for path in oldest_first(server):
        if report := store.read_if_whole(path, dict):
            yield path.stem.rpartition("-")[2], report.get("passed") is True


def _folder(server: Server) -> Path:
    """A full disk must not fail a release that answers."""
    return server.reports if store.has_room(paths.VAR) else server.unsaved_reports
