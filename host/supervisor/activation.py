"""Takes requests for an activation, and runs each to its end under systemd."""

from contextlib import suppress
from dataclasses import replace

from host.contract import paths
from host.contract.decisions import activating, trying
from host.contract.decisions.activating import Readings
from host.contract.errors import Failure, Problem
from host.contract.replies import News
from host.contract.state import Activation, State, Stop
from host.records import lease, releases, state
from host.records.releases import Release
from host.server import engine, peer, routing
from host.system import machine, systemd

from . import moves
from .moves import progress


def request(release_id: str | None, by: str) -> None:
    """Hands the work to systemd. Without an id, it goes back to the good release before the current one."""
    with state.edit() as host_state:
        activating.require_idle(host_state)
        leaves = None if release_id else releases.current_id()
        candidate = releases.load(release_id or activating.rollback_target(host_state, leaves))
        host_state.activations.append(Activation(candidate.id, by, state.now(), machine.boot_id(), leaves=leaves))
        progress.reset()
    result()


def watch(seen: int) -> News[Activation]:
    return progress.watch(seen, result)


def result() -> Activation | None:
    """Also starts the unit, if the activation is waiting for that."""
    host_state = state.load()
    if not host_state.activations:
        raise Problem("The host has lost its record of the activation. Run this again.")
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
    _make_moves()
    while state.load().is_lent_to_trials:  # a trial's moves break off wherever they need new readings
        _make_moves()


def _make_moves() -> None:
    host_state = state.load()
    if (pending := host_state.pending) is None:
        return
    rules, found = trying if pending.trial else activating, _readings(host_state, pending)
    move: trying.Move | None = rules.first_move(host_state, found)
    while move:
        failure = None
        try:
            moves.make(move)
        except (Problem, OSError) as problem:
            failure = Failure.of(problem)
        move = rules.next_move(state.load(), found, move, failure)


def _readings(host_state: State, pending: Activation) -> Readings:
    readable = {each.id: each for each in releases.all_readable()}
    found = Readings(releases.current_id(), {each.id: each.engine for each in readable.values()})
    if candidate := readable.get(pending.release):
        found = replace(found, on_worker=candidate.node == "worker", reusable=_can_reuse_engine(candidate))
    if pending.trial:
        runs = any(_can_reuse_engine(readable[good]) for good in host_state.good[:1] if good in readable)
        found = replace(found, incumbent_runs=runs, has_controller=lease.is_held_by(pending.by))
    return found


def _can_reuse_engine(candidate: Release) -> bool:
    with suppress(Problem):  # if the worker is silent, the check says so
        return engine.can_serve(candidate) and (not candidate.node or peer.ask().can_serve(release_id=candidate.id))
    return False
