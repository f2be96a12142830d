"""Keeps a cluster's nodes in step. Each answers the others' calls, and the head of a release watches its workers."""

import threading
import time
from contextlib import suppress

from host.contract.decisions.watching import lost_worker
from host.contract.errors import Problem
from host.contract.servers import MAIN
from host.records import cluster, releases, state
from host.records.releases import Release
from host.server import crash, engine, workers
from host.system import node_calls, systemd

from . import node

WATCH_SECONDS = 2


def run() -> None:
    threading.Thread(target=node_calls.listen(cluster.link(), node).serve_forever, daemon=True).start()
    last_heard: dict[str, float] = {}
    answered: set[str] = set()
    while True:
        ours = engine.running(MAIN)
        if release := _watched(ours):
            reports = workers.tell(release, lambda worker: worker.report())
            now = time.monotonic()
            last_heard = {each: now if each in reports else last_heard.get(each, now) for each in release.workers}
            if reports.keys() - answered:
                _revive()
            answered = set(reports)
            silences = {each: now - then for each, then in last_heard.items()}
            lost = ours and lost_worker(ours.invocation, reports, silences)
            if ours and lost and _unit("ActiveState") == "active" and engine.still_runs(ours):
                crash.kill(release, lost)  # it would wait for ever. systemd starts it again, and it then starts them
        time.sleep(WATCH_SECONDS)


def _watched(ours: engine.Running | None) -> Release | None:
    """The release that runs, or else the one that ran last."""
    with suppress(Problem):  # its manifest is damaged
        if ours:
            return engine.served(ours)
        if current := releases.current_id(MAIN):
            return releases.as_stored(MAIN, current)
    return None


def _revive() -> None:
    """While a worker was away, the pause between the head's starts has grown."""
    if not state.load(MAIN).pending and _unit("SubState") == "auto-restart":
        systemd.systemctl("restart", "--no-block", MAIN.unit)


def _unit(name: str) -> str:
    return systemd.show(MAIN.unit, name)[name]
