"""Keeps a cluster's nodes in step. The head decides and watches; the worker starts only what it is told to."""

import time

from host.contract.decisions.watching import worker_is_lost
from host.contract.errors import Problem
from host.contract.servers import MAIN
from host.records import releases, state
from host.server import crash, engine, peer
from host.system import systemd

from . import worker

WATCH_SECONDS = 2


def run() -> None:
    if releases.link().head:
        _watch_worker()
    else:
        peer.take_orders(worker)


def _watch_worker() -> None:
    last_heard, was_away = time.monotonic(), True
    while True:
        ours = engine.running(MAIN)
        try:
            theirs, last_heard = peer.ask().report(), time.monotonic()
        except Problem:
            theirs = None
        if theirs and was_away:
            _revive()
        was_away = theirs is None
        lost = ours and ours.node and worker_is_lost(ours.invocation, theirs, time.monotonic() - last_heard)
        if ours and lost and _unit_state() == "active" and engine.still_runs(ours):
            # It would wait for ever. systemd starts it again, and it then starts the worker.
            crash.kill(engine.served(ours), f"the worker {'stopped' if theirs else 'is silent'}")
        time.sleep(WATCH_SECONDS)


def _revive() -> None:
    """While the worker was away, the pause between the head's starts has grown."""
    server_state = state.load(MAIN)
    if not server_state.pending and systemd.show(MAIN.unit, "SubState")["SubState"] == "auto-restart":
        systemd.systemctl("restart", "--no-block", MAIN.unit)


def _unit_state() -> str:
    return systemd.show(MAIN.unit, "ActiveState")["ActiveState"]
