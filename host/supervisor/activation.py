"""Carries out an activation's moves, under systemd. contract/decisions/activating.py chooses them."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from host.contract import paths
from host.contract.decisions import activating
from host.contract.decisions.activating import BringUp, Check, End, GiveUp, Move, Readings, TurnBack
from host.contract.errors import Problem
from host.contract.replies import News
from host.contract.state import Activation, Phase, Stop
from host.records import releases, state, store
from host.records.progress import Progress
from host.records.releases import Release
from host.server import crash, engine, gate, peer, routing, start
from host.server.milestones import Milestones
from host.server.precheck import precheck
from host.system import machine, systemd

progress = Progress("activation")
WORKER_CHECK_SECONDS = 8 * 3600  # it may compile; a worker that dies is noticed sooner


def request(release_id: str | None, by: str) -> None:
    """Hands the work to systemd. Without an id, it goes back to the good release before the current one."""
    with state.edit() as host_state:
        activating.require_idle(host_state)
        leaves = None if release_id else releases.current_id()
        candidate = releases.load(release_id or activating.rollback_target(host_state, leaves))
        host_state.activations.append(Activation(candidate.id, by, state.now(), machine.boot_id(), leaves=leaves))
        progress.reset()
    _result()


def watch(seen: int) -> News[Activation]:
    return progress.watch(seen, _result)


def _result() -> Activation | None:
    """Also starts the unit, if the activation is waiting for that."""
    host_state = state.load()
    if not host_state.pending:
        return host_state.activations[-1]
    if not systemd.is_busy(paths.ACTIVATE_UNIT):
        systemd.launch(paths.ACTIVATE_UNIT)
    return None


def stop_by_hand(by: str) -> None:
    """Frees the GPU until the next activation, through reboots too."""
    with state.edit() as host_state:
        activating.require_idle(host_state)
        host_state.stopped = Stop(by, state.now())
    systemd.systemctl("stop", paths.VERIFY_UNIT)
    routing.withdraw()
    systemd.systemctl("disable", "--now", paths.ENGINE_UNIT)
    systemd.forget_failures(paths.ENGINE_UNIT)


def run() -> None:
    if (pending := state.load().pending) is None:
        return
    candidate = releases.load(pending.release)
    engines = {each.id: each.engine for each in releases.all_readable()}
    found = Readings(releases.current_id(), engines, candidate.node == "worker", _can_reuse_engine(candidate))
    move: Move | None = activating.first_move(state.load(), found)
    while move:
        failure = None
        try:
            _make(move, candidate)
        except Problem as problem:
            if not isinstance(move, Check | BringUp):
                raise  # systemd runs this again
            failure = str(problem)
        move = activating.next_move(state.load(), found, move, failure)


def _can_reuse_engine(candidate: Release) -> bool:
    with suppress(Problem):  # if the worker is silent, the check says so
        return engine.can_serve(candidate) and (not candidate.node or peer.ask().can_serve(release_id=candidate.id))
    return False


def _make(move: Move, candidate: Release) -> None:
    match move:
        case Check():
            _check(candidate)
        case BringUp():
            _bring_up(releases.load(move.release), move.restart)
        case TurnBack():
            with state.edit() as host_state:
                host_state.turn_back(move.failure)
            progress.say(f"Release {candidate.id} failed. Going back to the last good release, if there is one")
            if candidate.node and not move.engine_kept and candidate.id not in host_state.good:
                engine.stop()
                peer.tell().resume()
        case GiveUp():
            now = engine.running()
            if now and now.release == move.spared and engine.healthy(releases.load(now.release)):
                start.survived()
            else:
                engine.stop()
            if not state.load().good:
                paths.CURRENT.unlink(missing_ok=True)
        case End():
            _end(move)


def _check(candidate: Release) -> None:
    _enter("checking", f"Checking release {candidate.id}; nothing is stopped yet")
    with ThreadPoolExecutor(1) as pool:
        on_worker = candidate.node and pool.submit(peer.ask(WORKER_CHECK_SECONDS).check, release_id=candidate.id)
        precheck(candidate, progress.say)
        if on_worker:
            on_worker.result()


def _bring_up(target: Release, restart: bool) -> None:
    since, this_start = None, None
    try:
        systemd.systemctl("stop", paths.VERIFY_UNIT)
        if restart:
            _enter("draining", "Letting running requests finish, and stopping the server")
            _drain()
            _enter("waiting", "Waiting for memory to come back")
            start.await_memory(target)
            store.link(paths.CURRENT, target.folder)
            _enter("starting", f"Starting release {target.id}")
            since = time.time()
            engine.start()
        else:
            _enter("verifying", f"The running engine takes up release {target.id}")
            since = time.time()
            routing.withdraw()
            engine.take_up(target)
        this_start = engine.running()
        engine.await_ready(target, this_start, Milestones(since, progress.say).tell)
        if state.load().starting:
            start.warm_up(target, progress.say)
        _enter("verifying", f"Verifying release {target.id}: {', '.join(target.gate)}")
        report = gate.run(target, progress.say)
        if engine.running() != this_start:
            raise Problem("The engine crashed during its checks.")
    except Problem as problem:
        failure = "\n".join([str(problem), *(_evidence(target, since, this_start) if since else [])])
        state.judge(target.id, False, failure)
        raise Problem(failure) from problem
    state.judge(target.id, True, f"Passed {', '.join(target.gate)}. Report: {report}")


def _drain() -> None:
    was_ready = paths.READY.exists()
    routing.withdraw()
    if was_ready and (now := engine.running()) and releases.intact(now.release):
        routing.await_idle(releases.load(now.release))
    engine.stop()


def _evidence(target: Release, since: float, this_start: engine.Running | None) -> list[str]:
    """The sentinel's reason if it killed the engine, else the engine's own last words."""
    if engine.running() == this_start and engine.healthy(target):
        return []
    interventions = [line for line in systemd.journal(paths.SENTINEL_UNIT, since) if line.startswith("Killed")]
    lines = interventions or crash.telling_lines(systemd.journal(paths.ENGINE_UNIT, since))
    if target.node:
        with suppress(Problem):
            lines += [f"worker: {line}" for line in peer.ask().last_words(seconds=time.time() - since)]
    return [f"  {target.redact(line)}" for line in lines]


def _end(end: End) -> None:
    if end.serving:
        verified = releases.load(end.serving)
        systemd.systemctl("enable", paths.ENGINE_UNIT)
        if verified.node:
            peer.tell().confirm(release_id=verified.id, detail=f"Passed {', '.join(verified.gate)}, on the head.")
        routing.admit()
    with state.edit() as host_state:
        host_state.end_activation(end.outcome, end.failure, end.serving)


def _enter(phase: Phase, description: str) -> None:
    with state.edit() as host_state:
        host_state.activations[-1].phase = phase
    progress.say(description)
