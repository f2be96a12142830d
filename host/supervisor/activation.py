"""Activation is a transaction: it ends with the new release confirmed or the last good one back."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from . import crash, engine, gate, paths, peer, release, routing, start, state, store, systemd
from .errors import Problem
from .precheck import precheck
from .progress import Progress
from .release import Release
from .stages import Stages

progress = Progress("activation")
WORKER_CHECK_SECONDS = 8 * 3600  # it may compile; a worker that dies is noticed sooner


def request(release_id: str | None, by: str) -> None:
    """Hands the work to systemd. Without an id, it goes back to the good release before the current one."""
    with state.edit() as host_state:
        if pending := host_state.pending:
            raise Problem(f"{pending.by} is activating {pending.release}. Wait for it: `sparkwright status`.")
        earlier = [good for good in host_state.good if good != release.current_id()]
        if not release_id and not earlier:
            raise Problem("There is no earlier verified release on this host to go back to.")
        host_state.activations.append(state.Activation(release.load(release_id or earlier[0]).id, by))
        progress.reset()
    _keep_going()


def result() -> dict[str, Any] | None:
    host_state = state.load()
    if host_state.pending:
        _keep_going()
        return None
    return asdict(host_state.activations[-1])


def run() -> None:
    pending = state.load().pending
    if pending is None:
        return
    candidate = release.load(pending.release)
    if pending.phase == "queued":
        _attempt(candidate)
    elif pending.phase == "checking":
        _update(outcome="refused", failure="The supervisor was killed while it checked the release.")
    else:
        _revert(candidate, pending.failure or f"The supervisor was killed in phase '{pending.phase}'.")


def _keep_going() -> None:
    if not systemd.is_busy(paths.ACTIVATE_UNIT):
        systemd.forget_failures(paths.ACTIVATE_UNIT)
        systemd.systemctl("start", "--no-block", paths.ACTIVATE_UNIT)


def _attempt(candidate: Release) -> None:
    # New budgets or checks, like an OS update, need the checks again but no restart.
    in_place = engine.can_serve(candidate) and release.intact(candidate.id)
    try:
        if candidate.node == "worker":
            raise Problem("This host is the worker of that release's cluster. Activate it on the head.")
        in_place = in_place and (not candidate.node or peer.call("can_serve", release_id=candidate.id))
        if not in_place:
            _enter("checking", f"Checking release {candidate.id}; nothing is stopped yet")
            _check_everywhere(candidate)
    except Problem as problem:
        _update(outcome="refused", failure=str(problem))
        return
    same = in_place and candidate.id == release.current_id()
    systemd.systemctl("stop", paths.VERIFY_UNIT)
    failure = _bring_up(candidate, restart=not in_place)
    if failure is None:
        _settle(candidate, "confirmed")
    elif same:
        _update(outcome="failed", failure=failure)
    else:
        _revert(candidate, failure, engine_kept=in_place)


def _check_everywhere(candidate: Release) -> None:
    with ThreadPoolExecutor(1) as pool:
        on_worker = candidate.node and pool.submit(peer.call, "check", WORKER_CHECK_SECONDS, release_id=candidate.id)
        precheck(candidate, progress.say)
        if on_worker:
            on_worker.result()


def _settle(verified: Release, outcome: str) -> None:
    systemd.systemctl("enable", paths.ENGINE_UNIT)
    if verified.node:
        peer.tell("confirm", release_id=verified.id, detail=f"Passed {', '.join(verified.gate)}, on the head.")
    routing.admit()
    with state.edit() as host_state:
        host_state.good = list(dict.fromkeys([verified.id, *host_state.good]))
        host_state.activations[-1].outcome, host_state.stopped = outcome, None


def _revert(failed: Release, failure: str, engine_kept: bool = False) -> None:
    _update(reverting=True, failure=failure)
    with state.edit() as host_state:
        # The last good release stays on the list even so: it is the best that the next boot has.
        host_state.good[1:] = [good for good in host_state.good[1:] if good != failed.id]
        fallback = next((good for good in host_state.good if good not in (failed.id, *host_state.blocked)), None)
    if failed.node and not engine_kept and failed.id not in host_state.good:
        engine.stop()
        peer.tell("resume")
    if fallback is None:
        if not (failed.id in host_state.good and engine.healthy(failed)):
            engine.stop()
        if not host_state.good:
            paths.CURRENT.unlink(missing_ok=True)
        _update(outcome="failed", failure=f"{failure}\nThere is no other verified release to go back to.")
        return
    progress.say(f"Release {failed.id} failed. Going back to {fallback}")
    try:
        last_good = release.load(fallback)
    except Problem as problem:
        engine.stop()
        _update(outcome="failed", failure=f"{failure}\nGoing back failed too. {problem}")
        return
    if engine_kept and last_good.engine == failed.engine and not _bring_up(last_good, restart=False):
        _settle(last_good, "reverted")
    elif second_failure := _bring_up(last_good, restart=True):
        if not engine.healthy(last_good):  # if it is up, it is no worse than the box that we found
            engine.stop()
        _update(outcome="failed", failure=f"{failure}\nGoing back to {fallback} failed too. {second_failure}")
    else:
        _settle(last_good, "reverted")


def _bring_up(target: Release, restart: bool) -> str | None:
    """Starts and verifies a release, and records the verdict. Returns what went wrong, if anything."""
    since, this_start, failure = None if restart else time.time(), None, None
    try:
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
            routing.withdraw()
            engine.take_up(target)
        this_start = engine.running()
        engine.await_ready(target, this_start, Stages(since or time.time(), progress.say).tell)
        if state.load().starting:
            start.warm_up(target, progress.say)
        _enter("verifying", f"Verifying release {target.id}: {', '.join(target.gate)}")
        report = gate.verify(target, progress.say)
        if engine.running() != this_start:
            raise Problem("The engine crashed during its checks.")
    except Problem as problem:
        failure = "\n".join([str(problem), *(_evidence(target, since, this_start) if since else [])])
        verdict = state.Verdict(False, failure)
    else:
        verdict = state.Verdict(True, f"Passed {', '.join(target.gate)}. Report: {report}")
    with state.edit() as host_state:
        host_state.verdicts[target.id] = verdict
        if verdict.passed:
            host_state.blocked = [blocked for blocked in host_state.blocked if blocked != target.id]
    return failure


def _drain() -> None:
    was_ready = paths.READY.exists()
    routing.withdraw()
    if was_ready and (now := engine.running()) and release.intact(now[0]):
        routing.await_idle(release.load(now[0]))
    engine.stop()


def _evidence(target: Release, since: float, this_start: tuple[str, str] | None) -> list[str]:
    """The sentinel's reason if it killed the engine, else the engine's own last words."""
    if engine.running() == this_start and engine.healthy(target):
        return []
    interventions = [line for line in systemd.journal(paths.SENTINEL_UNIT, since) if line.startswith("Killed")]
    lines = interventions or crash.telling_lines(systemd.journal(paths.ENGINE_UNIT, since))
    if target.node:
        with suppress(Problem):
            lines += [f"worker: {line}" for line in peer.call("last_words", seconds=time.time() - since)]
    return [f"  {target.redact(line)}" for line in lines]


def _enter(phase: str, description: str) -> None:
    _update(phase=phase)
    progress.say(description)


def _update(**changes: object) -> None:
    with state.edit() as host_state:
        vars(host_state.activations[-1]).update(changes)
