"""Watches each start of an engine, and kills one that hangs or is about to freeze the box. systemd restarts it."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from host.contract import paths
from host.contract.decisions.starting import STEADY_SECONDS, activation_owns_the_start
from host.contract.errors import Problem, worded
from host.contract.servers import MAIN
from host.records import keys, releases, servers, state, store, usage
from host.records.releases import Release
from host.server import crash, door, engine, listing, routing, start, watchdog
from host.supervisor import status, verification
from host.system import firewall, systemd

from .memory_floor import MemoryFloor

MEMORY_POLL_SECONDS = 0.1
MENDING_SECONDS = 5
FIREWALL_SECONDS = 2
USAGE_SECONDS = 30
UPDATES_SECONDS = 10


def run() -> None:
    threading.excepthook = _die
    _repeat(mend_records, MENDING_SECONDS)
    _repeat(keys.revoke_expired, MENDING_SECONDS)
    _repeat(tell_the_door_the_keys, MENDING_SECONDS)
    _repeat(mend_firewall, FIREWALL_SECONDS)
    _repeat(usage.collect, USAGE_SECONDS)
    watched: dict[engine.Running, Release] = {}
    floor = MemoryFloor()
    while True:
        starts = [now for server in servers.on_this_box() if (now := engine.running(server))]
        watched = {now: watched.get(now) or _begin_to_follow(now) for now in starts}
        floor.enforce(watched)
        time.sleep(MEMORY_POLL_SECONDS)


def _begin_to_follow(this_start: engine.Running) -> Release:
    watched = engine.served(this_start)
    if watched.node != "worker":  # it has no API; the head watches for all
        threading.Thread(target=follow, args=(watched, this_start), daemon=True).start()
    return watched


def mend_records() -> None:
    for server in servers.on_this_box():
        releases.mend_link(server)
        state.mend(server)
        door.follow_stops(server)
    listing.publish()


def tell_the_door_the_keys() -> None:
    """The keys file may be edited by hand at any time."""
    hashes = "".join(f"{each}\n" for each in keys.valid_hashes())
    if paths.DOOR_SETTINGS.exists() and hashes != store.text(paths.DOOR_KEYS):
        with suppress(LookupError):  # HAProxy was removed, and its group with it
            store.write_text(paths.DOOR_KEYS, hashes, 0o640, group="haproxy")


def mend_firewall() -> None:
    """Reloading nftables.service flushes every table, which would open the engines' ports to the network."""
    if any(map(engine.running, servers.on_this_box())) and not firewall.is_loaded():
        start.shield(engine.serving(MAIN))


def follow(watched: Release, this_start: engine.Running) -> None:
    try:
        engine.await_ready(watched, this_start)
    except Problem:
        if engine.still_runs(this_start):
            crash.kill(watched, f"it was not ready after {watched.start_timeout} s")
        return
    while (server_state := state.load(watched.server)).starting and engine.still_runs(this_start):
        if activation_owns_the_start(server_state):
            time.sleep(1)
        else:
            finish_the_start(watched, this_start)
    threading.Timer(STEADY_SECONDS, _shorten_the_next_pause, [this_start]).start()
    _repeat(lambda: keep_in_service(watched, this_start), UPDATES_SECONDS, lambda: engine.still_runs(this_start))
    if watchdog.hangs(watched, this_start):  # only now, since kernels compile with no sign of progress
        crash.kill(watched, f"it made no progress for {watched.stall_timeout} s")


def finish_the_start(watched: Release, this_start: engine.Running) -> None:
    """Of an engine that systemd has started by itself, at boot or after a crash."""
    with suppress(Problem, OSError):  # `keep_in_service` tries again
        door.open_if_proven(this_start)
    try:
        start.warm_up(this_start, print)
        if state.load(watched.server).pending is None and status.why_its_verdict_lapsed(watched) is None:
            routing.admit(watched.server)
    except (Problem, OSError) as problem:
        if state.load(watched.server).pending is None:  # or the activation may just have stopped the engine
            state.note(watched.server, f"The warm-up of {watched.id} failed. {worded(problem)}")


def keep_in_service(watched: Release, this_start: engine.Running) -> None:
    server = watched.server
    is_left_shut = door.position(server) == "shut" and state.load(server).pending is None
    if is_left_shut and systemd.show(server.unit, "ActiveState")["ActiveState"] == "active":
        door.open_if_proven(this_start)
    verification.request_own_gate(watched)


def _shorten_the_next_pause(this_start: engine.Running) -> None:
    if engine.still_runs(this_start):
        systemd.forget_failures(this_start.server.unit)


def _repeat(work: Callable[[], object], seconds: float, goes_on: Callable[[], bool] = lambda: True) -> None:
    def loop() -> None:
        while goes_on():
            with suppress(Problem, OSError):
                work()
            time.sleep(seconds)

    threading.Thread(target=loop, daemon=True).start()


def _die(failure: threading.ExceptHookArgs) -> None:
    """Exit if a thread dies, so that systemd restarts the service."""
    threading.__excepthook__(failure)
    os._exit(1)
