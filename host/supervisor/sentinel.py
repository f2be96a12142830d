"""Watches each start of the engine, and kills one that hangs or is about to freeze the box. systemd restarts it."""

import os
import threading
import time
from contextlib import suppress

from host.contract import paths
from host.contract.decisions.starting import STEADY_SECONDS, activation_owns_the_start
from host.contract.errors import Problem, worded
from host.contract.memory import gib
from host.records import releases, state, usage
from host.records.releases import Release
from host.server import crash, engine, https, routing, start, watchdog
from host.system import firewall, machine, systemd

from . import status, verification

MEMORY_POLL_SECONDS = 0.1
MENDING_SECONDS = 5
USAGE_SECONDS = 30
UPDATES_SECONDS = 10


def run() -> None:
    threading.excepthook = _die
    threading.Thread(target=_mend_records, daemon=True).start()
    threading.Thread(target=_collect_usage, daemon=True).start()
    threading.Thread(target=_mend_firewall, daemon=True).start()
    while True:
        if this_start := engine.running():
            watched = engine.served(this_start)
            if watched.node != "worker":  # it has no API; the head watches for both
                threading.Thread(target=_watch_progress, args=(watched, this_start), daemon=True).start()
            _watch_memory(watched, this_start)
        time.sleep(MEMORY_POLL_SECONDS)


def _mend_records() -> None:
    while True:
        with suppress(Problem, OSError):
            state.mend()
        releases.mend_link()
        time.sleep(MENDING_SECONDS)


def _mend_firewall() -> None:
    """Reloading nftables.service flushes every table, which would open the engine's ports to the network."""
    while True:
        with suppress(Problem, OSError):
            if (this_start := engine.running()) and not firewall.is_loaded():
                start.shield(engine.served(this_start))
        time.sleep(MENDING_SECONDS)


def _collect_usage() -> None:
    while True:
        time.sleep(USAGE_SECONDS)
        with suppress(Problem, OSError):
            usage.collect()


def _watch_memory(watched: Release, this_start: engine.Running) -> None:
    floor, killed = watched.memory.rules.floor, False
    while engine.running() == this_start:
        available = machine.total_and_available()[1]
        if available < floor and not killed:
            killed = True
            reason = f"only {gib(available)} of memory was left, below the floor of {gib(floor)}"
            crash.kill(watched.id, reason, "out of memory")
        time.sleep(MEMORY_POLL_SECONDS)


def _watch_progress(watched: Release, this_start: engine.Running) -> None:
    with suppress(Problem, OSError):  # `status` tells of it
        https.follow_the_engine()
    try:
        engine.await_ready(watched, this_start)
    except Problem:
        if engine.running() == this_start:
            crash.kill(watched.id, f"it was not ready after {watched.start_timeout} s")
        return
    while (host_state := state.load()).starting and engine.running() == this_start:
        if activation_owns_the_start(host_state):
            time.sleep(1)
        else:
            _warm_up(watched)
    threading.Timer(STEADY_SECONDS, _shorten_the_next_pause, [this_start]).start()
    threading.Thread(target=_watch_for_updates, args=(watched, this_start), daemon=True).start()
    if watchdog.hangs(watched, this_start):  # only now, since kernels compile with no sign of progress
        crash.kill(watched.id, f"it made no progress for {watched.stall_timeout} s")


def _watch_for_updates(watched: Release, this_start: engine.Running) -> None:
    while engine.running() == this_start:
        with suppress(Problem, OSError):
            verification.request_own_gate(watched)
        time.sleep(UPDATES_SECONDS)


def _shorten_the_next_pause(this_start: engine.Running) -> None:
    if engine.running() == this_start:
        systemd.forget_failures(paths.ENGINE_UNIT)


def _warm_up(watched: Release) -> None:
    try:
        start.warm_up(watched, print)
        if state.load().pending is None and status.why_its_verdict_lapsed(watched) is None:
            routing.admit()
    except (Problem, OSError) as problem:
        state.note(f"The warm-up of {watched.id} failed. {worded(problem)}")


def _die(failure: threading.ExceptHookArgs) -> None:
    """Exit if a thread dies, so that systemd restarts the service."""
    threading.__excepthook__(failure)
    os._exit(1)
