"""Carries out an activation's moves. activating.py and trying.py in contract/decisions/ choose them."""

import time
from contextlib import suppress

from host.contract.decisions import trying
from host.contract.decisions.activating import BringUp, Check, End, GiveUp, Repair, TurnBack
from host.contract.decisions.starting import keeps_trying
from host.contract.decisions.trying import Announce, Hold, Move
from host.contract.errors import Problem, worded
from host.contract.servers import Server
from host.installer import repair
from host.records import lease, releases, state
from host.records.releases import Release
from host.server import door, draining, engine, listing, routing, start, workers
from host.server.precheck import precheck
from host.system import systemd

from .bringing_up import bring_up, drop_an_unwanted_trial, enter, progress

WORKER_CHECK_SECONDS = 8 * 3600  # it may compile; a worker that dies is noticed sooner
HOLD_POLL_SECONDS = 0.5


def make(server: Server, move: Move) -> None:
    match move:
        case Check():
            _check(releases.load(server, move.release))
        case BringUp():
            bring_up(releases.load(server, move.release), move)
        case Repair():
            _repair(server, move)
        case TurnBack():
            _turn_back(server, move)
        case GiveUp():
            _give_up(server, move)
        case End():
            _end(server, move)
        case Announce():
            _announce(server, move)
        case Hold():
            _hold(server)


def _check(candidate: Release) -> None:
    enter(candidate.server, "checking", f"Checking release {candidate.id}; nothing is stopped yet")
    with workers.meanwhile(candidate, lambda each: each.check(release_id=candidate.id), WORKER_CHECK_SECONDS) as checks:
        precheck(candidate, progress(candidate.server).say)
        for check in checks.values():
            check.result()
    drop_an_unwanted_trial(candidate.server)


def _announce(server: Server, move: Announce) -> None:
    with state.edit(server) as server_state:
        trying.announce(server_state, move)
    if move.stop_engine:
        engine.stop(server)


def _hold(server: Server) -> None:
    while (pending := state.load(server).pending) and trying.holds(pending, lease.is_held_by(pending.by)):
        time.sleep(HOLD_POLL_SECONDS)


def _repair(server: Server, move: Repair) -> None:
    try:
        failed = releases.load(server, move.tried.release)
        repaired = repair.run(failed.runtime, move.thorough, progress(server).say)
        on_workers = workers.ask(
            failed, lambda worker: worker.repair(release_id=failed.id, thorough=move.thorough), WORKER_CHECK_SECONDS
        )
    except (Problem, OSError) as problem:
        raise Problem("\n".join(dict.fromkeys([move.failure.text, worded(problem)])), move.failure.kind) from problem
    if not (repaired or any(on_workers.values())):
        raise Problem(move.failure.text, move.failure.kind)
    progress(server).say(f"The runtime of {failed.id} was damaged, and is repaired. Trying again")


def _turn_back(server: Server, move: TurnBack) -> None:
    with state.edit(server) as server_state:
        server_state.turn_back(move.failure)
    if server_state.is_lent_to_trials:
        progress(server).say("The trials are over. Going back to the last good release")
        return
    left = server_state.activations[-1]
    fate = "is cancelled" if left.cancelled_by else "failed"
    progress(server).say(f"Release {left.release} {fate}. Going back to the last good release, if there is one")
    is_new = not move.engine_kept and left.release not in server_state.good
    if is_new and (failed := releases.load(server, left.release)).workers:
        engine.stop(server)
        workers.tell(failed, lambda worker: worker.resume())


def _give_up(server: Server, move: GiveUp) -> None:
    now = engine.running(server)
    is_spared = now and now.release == move.spared and not state.load(server).stopped
    if now and is_spared and engine.healthy(engine.served(now)):
        start.survived(server)
        with state.edit(server) as server_state:
            server_state.unblock(now.release)
        door.open_if_proven(now)  # it has passed before, and there is nothing better
    else:
        draining.drain(server, progress(server).say)  # the door of a proven release may have opened
        engine.stop(server)
    if not state.load(server).good:
        releases.forget_current(server)


def _end(server: Server, end: End) -> None:
    try:
        if end.serving:
            _start_at_boot(releases.load(server, end.serving))
    except (Problem, OSError) as problem:
        state.note(server, f"Release {end.serving} passed, but may not start at boot. {worded(problem)}")
    now = engine.running(server)
    if now and now.release == end.serving:
        door.open_to(now)
        routing.admit(server)
    with state.edit(server) as server_state:
        server_state.end_activation(end.outcome, end.failure, end.serving)
        if end.outcome == "failed" and keeps_trying(server_state):
            with suppress(Problem):  # the box is shutting down
                systemd.launch(server.unit)  # its start waits for this edit, and so picks a good release
    door.follow_stops(server)
    listing.publish()


def _start_at_boot(verified: Release) -> None:
    detail = f"Passed {', '.join(verified.gate)}, on the head."
    workers.tell(verified, lambda worker: worker.confirm(release_id=verified.id, detail=detail))
    with state.edit(verified.server) as server_state:
        server_state.stopped = None  # first, so that a stopped server never starts at boot
    systemd.systemctl("enable", verified.server.unit)
