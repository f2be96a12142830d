"""Reads and edits the state. It is stored twice, and kept in memory too while the disk refuses a new file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from host.contract import paths
from host.contract.decisions.recovering import complete, rebuilt
from host.contract.errors import worded
from host.contract.state import EventKind, State, Verdict
from host.contract.wire import Json
from host.system import machine

from . import reports, store
from .locking import locked

HISTORY = 20
SPARE_BYTES = 32 << 10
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


def note(text: str, kind: EventKind = "other") -> None:
    print(text, flush=True)
    with edit() as state:
        state.note(now(), text, kind)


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
                complete(state, stored := store.read(path, dict) or {})
                if path.stat().st_mtime == BEHIND:
                    state.starting = None  # the start may well have ended, so it must not be blamed for a reboot
                if path == paths.STATE_COPY:
                    state.note(now(), f"{paths.STATE} was damaged or gone, and its copy took its place.")
                state.close_earlier_boots(machine.boot_id(), now())
                return state, stored
    on_disk = [folder.name for folder in paths.RELEASES.glob("[!.]*")]
    return rebuilt(reports.outcomes(), on_disk, now()), {}


def _save(state: State, with_unknown_fields: Json) -> None:
    try:
        store.write(paths.STATE, with_unknown_fields | vars(state), spare_bytes=SPARE_BYTES)
        store.write(paths.STATE_COPY, with_unknown_fields | vars(state))
        paths.UNSAVED_STATE.unlink(missing_ok=True)
    except OSError as error:
        if not paths.UNSAVED_STATE.exists():
            state.note(now(), f"The state cannot be stored safely for now. {worded(error)}")
        store.write(paths.UNSAVED_STATE, with_unknown_fields | vars(state))
        for path in (paths.STATE, paths.STATE_COPY):
            with suppress(OSError):
                os.utime(path, (BEHIND, BEHIND))
        with suppress(OSError):  # so that a rollback or a stop outlasts a reboot
            store.overwrite(paths.STATE, with_unknown_fields | vars(state))
