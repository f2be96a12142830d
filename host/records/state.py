"""Reads and edits the state. It is stored twice, and kept in memory too while the disk refuses a new file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from host.contract.decisions.recovering import complete, rebuilt
from host.contract.errors import worded
from host.contract.servers import Server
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


def load(server: Server) -> State:
    return _load(server)[0]


@contextmanager
def edit(server: Server) -> Iterator[State]:
    with locked(server.state.parent):
        state, with_unknown_fields = _load(server)
        yield state
        del state.activations[:-HISTORY], state.events[:-HISTORY], state.crashes[:-HISTORY]
        _save(server, state, with_unknown_fields)


def judge(server: Server, release_id: str, passed: bool, detail: str) -> None:
    with edit(server) as state:
        state.judge(release_id, Verdict(passed, detail, now(), machine.fingerprint()))


def note(server: Server, text: str, kind: EventKind = "other") -> None:
    print(text, flush=True)
    with edit(server) as state:
        state.note(now(), text, kind)


def mend(server: Server) -> None:
    """Stores the state again if either file is damaged, missing or behind."""
    is_whole = all(store.read_if_whole(path, State) for path in (server.state, server.state_copy))
    if (server.unsaved_state.exists() or not is_whole) and load(server) != State():
        with edit(server):
            pass


def _load(server: Server) -> tuple[State, Json]:
    for path in (server.unsaved_state, server.state, server.state_copy):
        with suppress(OSError):  # the disk cannot read it, or an edit has just removed it
            if state := store.read_if_whole(path, State):
                complete(state, stored := store.read(path, dict) or {})
                if path.stat().st_mtime == BEHIND:
                    state.starting = None  # the start may well have ended, so it must not be blamed for a reboot
                if path == server.state_copy:
                    state.note(now(), f"{server.state} was damaged or gone, and its copy took its place.")
                state.close_earlier_boots(machine.boot_id(), now())
                return state, stored
    on_disk = [folder.name for folder in server.releases.glob("[!.]*")]
    return rebuilt(reports.outcomes(server), on_disk, now()), {}


def _save(server: Server, state: State, with_unknown_fields: Json) -> None:
    try:
        store.write(server.state, with_unknown_fields | vars(state), spare_bytes=SPARE_BYTES)
        store.write(server.state_copy, with_unknown_fields | vars(state))
        server.unsaved_state.unlink(missing_ok=True)
    except OSError as error:
        if not server.unsaved_state.exists():
            state.note(now(), f"The state cannot be stored safely for now. {worded(error)}")
        store.write(server.unsaved_state, with_unknown_fields | vars(state))
        for path in (server.state, server.state_copy):
            with suppress(OSError):
                os.utime(path, (BEHIND, BEHIND))
        with suppress(OSError):  # so that a rollback or a stop outlasts a reboot
            store.overwrite(server.state, with_unknown_fields | vars(state))
