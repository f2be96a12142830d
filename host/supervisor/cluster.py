"""Keeps a cluster's nodes in step. The head decides and watches; the worker starts only what it is told to."""

import time
from typing import Any

from . import crash, engine, paths, peer, release, start, state, store, systemd
from .errors import Problem
from .precheck import precheck

WATCH_SECONDS = 2
SILENCE_SECONDS = 20


def run() -> None:
    if peer.link()["head"]:
        _watch_worker()
    else:
        orders = (report, check, can_serve, join, leave, start.survived, confirm, last_words, resume)
        peer.take_orders({order.__name__: order for order in orders})


def _watch_worker() -> None:
    last_heard, was_away = time.monotonic(), True
    while True:
        ours = engine.record()
        try:
            theirs, last_heard = peer.call("report"), time.monotonic()
        except Problem:
            theirs = None
        if theirs and was_away:
            _revive()
        was_away = theirs is None
        lost = theirs["joined"] != ours.get("invocation") if theirs else time.monotonic() - last_heard > SILENCE_SECONDS
        if lost and ours.get("node") and _unit_state() == "active" and engine.record() == ours:
            engine.kill()  # it would wait for ever; systemd starts it again, and it then starts the worker
            state.note(f"Killed the engine of {ours['release']}: the worker {'stopped' if theirs else 'is silent'}.")
        time.sleep(WATCH_SECONDS)


def _revive() -> None:
    """While the worker was away, systemd may have given up on the head's starts."""
    gave_up, host_state = _unit_state() == "failed", state.load()
    if not (host_state.pending or host_state.stopped) and host_state.good and release.load(host_state.good[0]).node:
        systemd.forget_failures(paths.ENGINE_UNIT)
        if gave_up:
            systemd.systemctl("start", "--no-block", paths.ENGINE_UNIT)


def _unit_state() -> str:
    return systemd.show(paths.ENGINE_UNIT, "ActiveState")["ActiveState"]


def report() -> dict[str, Any]:
    host_state, current = state.load(), release.current_id() or ""
    unverified = host_state.why_unverified(current) if release.intact(current) else "its files were changed by hand"
    return {"joined": engine.record().get("joined"), "blocked": host_state.blocked, "unverified": unverified}


def check(release_id: str) -> None:
    precheck(_staged(release_id), print)


def can_serve(release_id: str) -> bool:
    return release.intact(release_id) and engine.can_serve(_staged(release_id))


def join(release_id: str, invocation: str, activating: bool) -> None:
    """Starts this node's half of the head's start `invocation`."""
    host_state = state.load()
    if host_state.pending or (not activating and host_state.good and not release.load(host_state.good[0]).node):
        raise Problem("it has been deployed on its own since. Deploy both hosts again.")
    wanted = _staged(release_id)
    leave()
    engine.stop()
    start.await_memory(wanted)
    store.write(start.ORDER, {"release": release_id, "joined": invocation})
    engine.start()


def leave() -> None:
    if engine.record().get("node"):
        engine.kill()  # the head has drained
        engine.stop()


def confirm(release_id: str, detail: str) -> None:
    engine.take_up(_staged(release_id))
    systemd.systemctl("disable", paths.ENGINE_UNIT)
    with state.edit() as host_state:
        host_state.good = list(dict.fromkeys([release_id, *host_state.good]))
        host_state.blocked = [blocked for blocked in host_state.blocked if blocked != release_id]
        host_state.verdicts[release_id], host_state.stopped = state.Verdict(True, detail), None


def last_words(seconds: float) -> list[str]:
    """Of so many seconds, since the nodes' clocks may differ."""
    return crash.telling_lines(systemd.journal(paths.ENGINE_UNIT, time.time() - seconds))


def resume() -> None:
    """After a first pairing has failed, a host that served alone does so again."""
    if systemd.show(paths.ENGINE_UNIT, "UnitFileState")["UnitFileState"] == "enabled" and not engine.running():
        engine.start()


def _staged(release_id: str) -> release.Release:
    if not (paths.RELEASES / release_id).is_dir():
        raise Problem(f"release {release_id} is missing. Deploy both nodes together, with the same checkpoint.")
    return release.load(release_id)
