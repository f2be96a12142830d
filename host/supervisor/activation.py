"""Takes requests for an activation, and runs each to its end under systemd."""

from contextlib import suppress
from dataclasses import replace

from host.contract import paths
from host.contract.decisions import activating
from host.contract.decisions.activating import Move, Readings
from host.contract.errors import Problem, worded
from host.contract.replies import News
from host.contract.state import Activation, Stop
from host.records import releases, state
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
    _result()


def watch(seen: int) -> News[Activation]:
    return progress.watch(seen, _result)


def _result() -> Activation | None:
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
    if (pending := state.load().pending) is None:
        return
    readable = {each.id: each for each in releases.all_readable()}
    found = Readings(releases.current_id(), {each.id: each.engine for each in readable.values()})
    if candidate := readable.get(pending.release):
        found = replace(found, on_worker=candidate.node == "worker", reusable=_can_reuse_engine(candidate))
    move: Move | None = activating.first_move(state.load(), found)
    while move:
        failure = None
        try:
            moves.make(move)
        except (Problem, OSError) as problem:
            failure = worded(problem)
        move = activating.next_move(state.load(), found, move, failure)


def _can_reuse_engine(candidate: Release) -> bool:
    with suppress(Problem):  # if the worker is silent, the check says so
        return engine.can_serve(candidate) and (not candidate.node or peer.ask().can_serve(release_id=candidate.id))
    return False
