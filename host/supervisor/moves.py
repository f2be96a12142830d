"""Carries out an activation's moves. activating.py and trying.py in contract/decisions/ choose them."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from host.contract import paths
from host.contract.decisions import trying
from host.contract.decisions.activating import BringUp, Check, End, GiveUp, Repair, TurnBack
from host.contract.decisions.starting import keeps_trying
from host.contract.decisions.trying import Announce, Hold, Move
from host.contract.errors import Failure, Problem, worded
from host.contract.state import Phase
from host.installer import repair
from host.records import lease, releases, reports, state
from host.records.progress import Progress
from host.records.releases import Release
from host.server import crash, engine, gate, peer, routing, start
from host.server.milestones import Milestones
from host.server.precheck import precheck
from host.system import systemd

progress = Progress("activation")
WORKER_CHECK_SECONDS = 8 * 3600  # it may compile; a worker that dies is noticed sooner
HOLD_POLL_SECONDS = 0.5


def make(move: Move) -> None:
    match move:
        case Check():
            _check(releases.load(move.release))
        case BringUp():
            _bring_up(releases.load(move.release), move.restart, move.on_trial)
        case Repair():
            _repair(move)
        case TurnBack():
            _turn_back(move)
        case GiveUp():
            _give_up(move)
        case End():
            _end(move)
        case Announce():
            _announce(move)
        case Hold():
            _hold()


def _check(candidate: Release) -> None:
    _enter("checking", f"Checking release {candidate.id}; nothing is stopped yet")
    with ThreadPoolExecutor(1) as pool:
        on_worker = candidate.node and pool.submit(peer.ask(WORKER_CHECK_SECONDS).check, release_id=candidate.id)
        precheck(candidate, progress.say)
        if on_worker:
            on_worker.result()
    _drop_an_unwanted_trial()


def _bring_up(target: Release, restart: bool, on_trial: bool) -> None:
    since, this_start = None, None
    try:
        systemd.systemctl("stop", paths.VERIFY_UNIT)
        if restart:
            _enter("draining", "Letting requests finish, and stopping the server if one runs")
            _drain()
            _enter("waiting", "Waiting for memory to come back")
            start.await_memory(target)
            releases.make_current(target)
            _enter("starting", f"Starting release {target.id}")
            since = time.time()
            engine.start()
        else:
            _enter("verifying", f"The running engine takes up release {target.id}")
            since = time.time()
            routing.withdraw()
            if on_trial:  # no later drain would wait for what the routers have sent
                routing.await_idle(target)
            engine.take_up(target)
        this_start = engine.running()
        _await_ready(target, this_start, since, on_trial)
        if state.load().starting:
            start.warm_up(target, progress.say)
        _enter("verifying", f"Verifying release {target.id}: {', '.join(target.gate)}")
        report = gate.run(target, progress.say, reports.of_trial(target.id) if on_trial else None)
        if engine.running() != this_start:
            raise Problem("The engine crashed during its checks.")
    except (Problem, OSError) as problem:
        failure = "\n".join([worded(problem), *(_evidence(target, since, this_start) if since else [])])
        if not on_trial:
            state.judge(target.id, False, failure)
        raise Problem(failure, Failure.of(problem).kind) from problem
    if not on_trial:
        state.judge(target.id, True, f"Passed {', '.join(target.gate)}. Report: {report}")


def _await_ready(target: Release, this_start: engine.Running | None, since: float, on_trial: bool) -> None:
    milestones = Milestones(since, progress.say)

    def meanwhile() -> None:
        milestones.tell()
        if on_trial:
            _drop_an_unwanted_trial()

    engine.await_ready(target, this_start, meanwhile)


def _drop_an_unwanted_trial() -> None:
    host_state = state.load()
    if (pending := host_state.pending) and trying.is_abandoned(host_state, lease.is_held_by(pending.by)):
        raise Problem(trying.CONTROLLER_GONE)


def _announce(move: Announce) -> None:
    with state.edit() as host_state:
        trying.announce(host_state, move)
    if move.stop_engine:
        engine.stop()


def _hold() -> None:
    while (pending := state.load().pending) and trying.holds(pending, lease.is_held_by(pending.by)):
        time.sleep(HOLD_POLL_SECONDS)


def _drain() -> None:
    was_ready = paths.READY.exists()
    routing.withdraw()
    if was_ready and (now := engine.running()):
        routing.await_idle(engine.served(now))
    engine.stop()
    # The gate's own requests may be among those that the guard blames for earlier crashes.
    shutil.rmtree(paths.GUARD_NOTES, ignore_errors=True)


def _evidence(target: Release, since: float, this_start: engine.Running | None) -> list[str]:
    if engine.running() == this_start and engine.healthy(target):
        return []
    lines = crash.cause(since)
    if target.node:
        with suppress(Problem):
            lines += [f"worker: {line}" for line in peer.ask().last_words(seconds=time.time() - since)]
    return [f"  {target.redact(line)}" for line in lines]


def _repair(move: Repair) -> None:
    try:
        failed = releases.load(move.tried.release)
        repaired = repair.run(failed.runtime, move.thorough, progress.say)
        if failed.node:
            repaired |= peer.ask(WORKER_CHECK_SECONDS).repair(release_id=failed.id, thorough=move.thorough)
    except (Problem, OSError) as problem:
        raise Problem("\n".join(dict.fromkeys([move.failure.text, worded(problem)])), move.failure.kind) from problem
    if not repaired:
        raise Problem(move.failure.text, move.failure.kind)
    progress.say(f"The runtime of {failed.id} was damaged, and is repaired. Trying again")


def _turn_back(move: TurnBack) -> None:
    with state.edit() as host_state:
        host_state.turn_back(move.failure)
    if host_state.is_lent_to_trials:
        progress.say("The trials are over. Going back to the last good release")
        return
    failed = host_state.activations[-1].release
    progress.say(f"Release {failed} failed. Going back to the last good release, if there is one")
    if not move.engine_kept and failed not in host_state.good and releases.load(failed).node:
        engine.stop()
        peer.tell().resume()


def _give_up(move: GiveUp) -> None:
    now = engine.running()
    if now and now.release == move.spared and engine.healthy(engine.served(now)):
        start.survived()
        with state.edit() as host_state:
            host_state.unblock(now.release)
    else:
        engine.stop()
    if not state.load().good:
        releases.forget_current()


def _end(end: End) -> None:
    try:
        if end.serving:
            _put_in_service(releases.load(end.serving))
    except (Problem, OSError) as problem:
        state.note(f"Release {end.serving} passed, but may not start at boot. {worded(problem)}")
    with state.edit() as host_state:
        host_state.end_activation(end.outcome, end.failure, end.serving)
        if end.outcome == "failed" and keeps_trying(host_state):
            with suppress(Problem):  # the box is shutting down
                systemd.launch(paths.ENGINE_UNIT)  # its start waits for this edit, and so picks a good release


def _put_in_service(verified: Release) -> None:
    if verified.node:
        peer.tell().confirm(release_id=verified.id, detail=f"Passed {', '.join(verified.gate)}, on the head.")
    routing.admit()
    systemd.systemctl("enable", paths.ENGINE_UNIT)


def _enter(phase: Phase, description: str) -> None:
    with state.edit() as host_state:
        host_state.activations[-1].phase = phase
    progress.say(description)
