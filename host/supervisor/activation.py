"""Takes requests for an activation, and runs each to its end under systemd."""

from contextlib import suppress
from dataclasses import replace

from host.contract.decisions import activating, trying
from host.contract.decisions.activating import Readings
from host.contract.errors import Failure, Problem
from host.contract.replies import News
from host.contract.servers import Server
from host.contract.state import Activation, State
from host.records import lease, releases, state, updates
from host.records.releases import Release
from host.server import door, draining, engine, workers
from host.system import machine, systemd

from . import moves, stopping
from .bringing_up import progress


def request(server: Server, release_id: str | None, by: str) -> None:
    """Hands the work to systemd. Without an id, it goes back to the good release before the current one."""
    updates.require_none()
    with state.edit(server) as server_state:
        activating.require_idle(server_state)
        leaves = None if release_id else releases.current_id(server)
        candidate = releases.load(server, release_id or activating.rollback_target(server_state, leaves))
        server_state.activations.append(Activation(candidate.id, by, state.now(), machine.boot_id(), leaves=leaves))
        progress(server).reset()
        draining.be_patient(server)
    door.follow_stops(server)
    result(server)


def watch(server: Server, seen: int) -> News[Activation]:
    return progress(server).watch(seen, lambda: result(server))


def result(server: Server) -> Activation | None:
    """Also starts the unit, if the activation is waiting for that."""
    server_state = state.load(server)
    if not server_state.activations:
        raise Problem("The host has lost its record of the activation. Run this again.")
    if not server_state.pending:
        return server_state.activations[-1]
    if not systemd.is_busy(server.activate_unit):
        systemd.launch(server.activate_unit)
    return None


def cancel(server: Server, by: str) -> None:
    """Restarts the unit, which then finds the activation cancelled. One that is going back already just goes on."""
    with state.edit(server) as server_state:
        if (pending := server_state.pending) is None:
            raise Problem("No activation is under way. `sparkwright rollback` goes back from one that has ended.")
        if pending.reverting or pending.cancelled_by:
            return
        pending.cancelled_by = by
        if pending.trial:
            pending.trial.dismissed, pending.failure = True, f"{by} cancelled them."
    systemd.systemctl("restart", "--no-block", server.activate_unit)


def run(server: Server) -> None:
    if not state.load(server).pending:
        stopping.run(server)
        return
    _make_moves(server)
    while state.load(server).is_lent_to_trials:  # a trial's moves break off wherever they need new readings
        _make_moves(server)


def _make_moves(server: Server) -> None:
    server_state = state.load(server)
    if (pending := server_state.pending) is None:
        return
    rules, found = trying if pending.trial else activating, _readings(server, server_state, pending)
    move: trying.Move | None = rules.first_move(server_state, found)
    while move:
        failure = None
        try:
            moves.make(server, move)
        except (Problem, OSError) as problem:
            failure = Failure.of(problem)
        move = rules.next_move(state.load(server), found, move, failure)


def _readings(server: Server, server_state: State, pending: Activation) -> Readings:
    readable = {each.id: each for each in releases.all_readable(server)}
    found = Readings(
        releases.current_id(server),
        {each.id: each.engine for each in readable.values()},
        incumbent_runs=any(_can_reuse_engine(readable[good]) for good in server_state.good[:1] if good in readable),
        has_controller=bool(pending.trial) and lease.is_held_by(pending.by),
    )
    if candidate := readable.get(pending.release):
        found = replace(found, on_worker=candidate.node == "worker", reusable=_can_reuse_engine(candidate))
    return found


def _can_reuse_engine(candidate: Release) -> bool:
    with suppress(Problem):  # if a worker is silent, the check says so
        on_workers = workers.ask(candidate, lambda worker: worker.can_serve(release_id=candidate.id))
        return engine.can_serve(candidate) and all(on_workers.values())
    return False
