"""Reads and edits state.json."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from host.contract import paths
from host.contract.state import Event, State, Verdict
from host.system import machine

from . import store

HISTORY = 20


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def load() -> State:
    state = store.read(paths.STATE, State) or State()
    state.close_earlier_boots(machine.boot_id(), now())
    return state


@contextmanager
def edit() -> Iterator[State]:
    mutex = os.open(paths.STATE.parent, os.O_RDONLY)
    try:
        fcntl.flock(mutex, fcntl.LOCK_EX)
        state = load()
        yield state
        del state.activations[:-HISTORY], state.events[:-HISTORY]
        with_unknown_fields = store.read(paths.STATE, dict) or {}
        store.write(paths.STATE, with_unknown_fields | vars(state))
    finally:
        os.close(mutex)


def judge(release_id: str, passed: bool, detail: str) -> None:
    with edit() as state:
        state.judge(release_id, Verdict(passed, detail, now(), machine.fingerprint()))


def note(text: str) -> None:
    print(text, flush=True)
    with edit() as state:
        state.events.append(Event(now(), text))
