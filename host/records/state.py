"""Reads and edits the state. It is stored twice, and kept in memory while the disk refuses it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from host.contract import paths
from host.contract.decisions.recovering import rebuilt
from host.contract.errors import worded
from host.contract.state import State, Verdict
from host.contract.wire import Json
from host.system import machine

from . import reports, store
from .locking import locked

HISTORY = 20
BEHIND = 0  # the modification time of a file that has missed an edit. A full disk can still set one


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def load() -> State:
    return _load()[0]


@contextmanager
def edit() -> Iterator[State]:
    with locked(paths.STATE.parent):
        state, with_unknown_fields = _load()
        yield state
        del state.activations[:-HISTORY], state.events[:-HISTORY], state.crashes[:-HISTORY]
        _save(state, with_unknown_fields)


def judge(release_id: str, passed: bool, detail: str) -> None:
    with edit() as state:
        state.judge(release_id, Verdict(passed, detail, now(), machine.fingerprint()))


def note(text: str) -> None:
    print(text, flush=True)
    with edit() as state:
        state.note(now(), text)


def mend() -> None:
    """Stores the state again if either file is damaged, missing or behind."""
    is_whole = all(store.read_if_whole(path, State) for path in (paths.STATE, paths.STATE_COPY))
    if (paths.UNSAVED_STATE.exists() or not is_whole) and load() != State():
        with edit():
            pass


def _load() -> tuple[State, Json]:
    for path in (paths.UNSAVED_STATE, paths.STATE, paths.STATE_COPY):
        with suppress(OSError):  # the disk cannot read it, or an edit has just removed it
            if state := store.read_if_whole(path, State):
                if path.stat().st_mtime == BEHIND:
                    state.starting = None  # the start may well have ended, so it must not be blamed for a reboot
                if path == paths.STATE_COPY:
                    state.note(now(), f"{paths.STATE} was damaged or gone, and its copy took its place.")
                state.close_earlier_boots(machine.boot_id(), now())
                return state, store.read(path, dict) or {}
    on_disk = [folder.name for folder in paths.RELEASES.glob("[!.]*")]
    return rebuilt(reports.outcomes(), on_disk, now()), {}


def _save(state: State, with_unknown_fields: Json) -> None:
    try:
        for path in (paths.STATE, paths.STATE_COPY):
            store.write(path, with_unknown_fields | vars(state))
        paths.UNSAVED_STATE.unlink(missing_ok=True)
    except OSError as error:
        if not paths.UNSAVED_STATE.exists():
            state.note(now(), f"The state is kept in memory until it can be stored. {worded(error)}")
        store.write(paths.UNSAVED_STATE, with_unknown_fields | vars(state))
        for path in (paths.STATE, paths.STATE_COPY):
            with suppress(OSError):
                os.utime(path, (BEHIND, BEHIND))
