"""Watches each start of the engine, and kills one that hangs or is about to freeze the box. systemd restarts it."""

import os
import threading
import time

from . import engine, memory, release, routing, start, state, status
from .errors import Problem
from .watchdog import Watchdog

MEMORY_POLL_SECONDS = 0.1


def run() -> None:
    threading.excepthook = _die
    while True:
        if this_start := engine.running():
            watched = release.load(this_start[0])
            if watched.node != "worker":  # it has no API; the head watches for both
                threading.Thread(target=_watch_progress, args=(watched, this_start), daemon=True).start()
            _watch_memory(watched, this_start)
        time.sleep(MEMORY_POLL_SECONDS)


def _watch_memory(watched: release.Release, this_start: tuple[str, str]) -> None:
    floor, killed = watched.demand.rules.floor, False
    while engine.running() == this_start:
        available = memory.total_and_available()[1]
        if available < floor and not killed:
            killed = True
            _kill(watched, f"only {memory.gib(available)} of memory was left, below the floor of {memory.gib(floor)}")
        time.sleep(MEMORY_POLL_SECONDS)


def _watch_progress(watched: release.Release, this_start: tuple[str, str]) -> None:
    host_state = state.load()
    try:
        engine.await_ready(watched, this_start)
    except Problem:
        if engine.running() == this_start:
            _kill(watched, f"it was not ready after {watched.start_timeout} s")
        return
    if host_state.starting and not host_state.pending:  # an activation warms up its own starts
        try:
            start.warm_up(watched, print)
            if state.load().pending is None and status.why_unverified(watched) is None:
                routing.admit()
        except Problem as problem:
            state.note(f"The warm-up of {watched.id} failed. {problem}")
    while state.load().starting and engine.running() == this_start:  # kernels compile with no sign of progress
        time.sleep(1)
    watchdog = Watchdog(watched)
    while engine.running() == this_start:
        if watchdog.stalled() and engine.running() == this_start:
            _kill(watched, f"it made no progress for {watched.stall_timeout} s")
            return
        time.sleep(watchdog.interval)


def _kill(watched: release.Release, reason: str) -> None:
    engine.kill()
    state.note(f"Killed the engine of {watched.id}: {reason}.")


def _die(failure: threading.ExceptHookArgs) -> None:
    """Half a sentinel would look alive; systemd starts a whole one."""
    threading.__excepthook__(failure)
    os._exit(1)
