"""Lets running replies end before an engine stops."""

import json
import re
import time
from collections import Counter

from host.contract import wire
from host.contract.decisions.opening import RunningReply, stays_open_in_a_drain
from host.contract.keys import CHECKS
from host.contract.servers import Server
from host.contract.wording import Say
from host.records.releases import Release

from . import door, engine, routing

HURRY = "hurry"
WITHOUT_SETTINGS_SECONDS = 1200
AT_SHUTDOWN_SECONDS = 30  # systemd gives the unit's stop a minute
POLL_SECONDS = 0.25  # also the time in which a request that has just passed the door reaches the guard
ANSWER_SECONDS = 10
AT_WORK = re.compile(r"^vllm:num_requests_(?:running|waiting)\b.* ([\d.]+)$", re.MULTILINE)


def hurry(server: Server) -> None:
    (server.run / HURRY).touch()


def be_patient(server: Server) -> None:
    (server.run / HURRY).unlink(missing_ok=True)


def drain(server: Server, say: Say) -> None:
    """Returns with the door shut, once no reply runs, spark_drain_seconds have passed, or someone says --now."""
    routing.withdraw(server)
    try:
        if (start := engine.running(server)) and start.node != "worker":
            found = door.settings()
            _await_replies(start, found.drain_seconds if found else WITHOUT_SETTINGS_SECONDS, say)
    finally:
        door.shut(server)


def before_stop(server: Server) -> None:
    """Every stop of the unit passes here. One that the kit did not ask for, such as a reboot, finds the door open."""
    was_open = door.position(server) == "open"
    door.shut(server)
    if (served := engine.serving(server)) is None or served.node == "worker":
        return
    deadline = time.monotonic() + (AT_SHUTDOWN_SECONDS if was_open else 0)
    while time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
        if not running_replies(served):
            break
    engine.request(served, "/sparkwright/cut", ANSWER_SECONDS, body={})


def running_replies(served: Release) -> list[RunningReply] | None:
    """People's, or None if the server does not say. An older release's guard does not, so its engine's are counted."""
    status, text = engine.request(served, "/sparkwright/replies", ANSWER_SECONDS)
    if status == 200:
        return [reply for reply in wire.parse(list[RunningReply], json.loads(text)) if reply.name != CHECKS]
    if status:
        status, text = engine.request(served, "/metrics", ANSWER_SECONDS)
    return [RunningReply("someone", 0)] * int(sum(map(float, AT_WORK.findall(text)))) if status == 200 else None


def _await_replies(start: engine.Running, limit: int, say: Say) -> None:
    server, served, began = start.server, engine.served(start), time.monotonic()
    # To open again would offer the budgets of a release that the engine has taken up, and that has not passed.
    may_stay_open = door.position(server) == "open" and engine.offered(start) == start.release
    told, replies = set[str](), list[RunningReply]()
    if door.position(server) != "open":
        time.sleep(POLL_SECONDS)  # it may have shut only just now
    while True:
        is_shut = door.position(server) != "open"
        answer, waited = running_replies(served), time.monotonic() - began
        if answer is not None or not engine.still_runs(start):  # a server that is slow to say still has its replies
            replies = answer or []
        if is_shut and not replies:
            return
        if waited >= limit or (server.run / HURRY).exists():
            if replies:
                say(f"Cutting {_counted(replies)}")
            return
        if names := {reply.name for reply in replies} - told:
            say(f"Waiting up to {limit - waited:.0f} s for {_counted(replies)}. --now would not wait")
            told |= names
        if not (may_stay_open and stays_open_in_a_drain(replies, waited, limit)):
            door.shut(server)
        elif is_shut:
            door.open_to(start)
        time.sleep(POLL_SECONDS)


def _counted(replies: list[RunningReply]) -> str:
    by_name = Counter(reply.name for reply in replies)
    return "the running replies of " + ", ".join(f"{name} ({count})" for name, count in sorted(by_name.items()))
