"""The move that makes a release serve: a start or a take-up, and then its gate."""

import shutil
import time

from host.contract.decisions import trying
from host.contract.decisions.activating import BringUp
from host.contract.errors import Failure, Problem, worded
from host.contract.servers import Server
from host.contract.state import Phase
from host.records import lease, releases, reports, state
from host.records.progress import Progress
from host.records.releases import Release
from host.server import crash, door, draining, engine, gate, neighbours, routing, start, workers
from host.server.milestones import Milestones
from host.system import systemd


def progress(server: Server) -> Progress:
    return Progress(server.run, "activation")


def enter(server: Server, phase: Phase, description: str) -> None:
    with state.edit(server) as server_state:
        server_state.activations[-1].phase = phase
    progress(server).say(description)


def drop_an_unwanted_trial(server: Server) -> None:
    server_state = state.load(server)
    if (pending := server_state.pending) and trying.is_abandoned(server_state, lease.is_held_by(pending.by)):
        raise Problem(trying.CONTROLLER_GONE)


def bring_up(target: Release, move: BringUp) -> None:
    server, since, this_start = target.server, None, None
    try:
        systemd.systemctl("stop", server.verify_unit)
        if move.restart:
            _make_way_for(target)
            enter(server, "starting", f"Starting release {target.id}")
            since = time.time()
            engine.start(server)
        else:
            enter(server, "verifying", f"The running engine takes up release {target.id}")
            since = time.time()
            if move.on_trial:  # people's requests would spoil the measurement
                draining.drain(server, progress(server).say)
            engine.take_up(target)
        if (this_start := engine.running(server)) is None:
            raise Problem("The engine crashed while starting.", "crash")
        detail = _prove(target, this_start, since, move.on_trial)
    except (Problem, OSError) as problem:
        failure = "\n".join([worded(problem), *(_evidence(target, since, this_start) if since else [])])
        if not move.on_trial:
            state.judge(server, target.id, False, failure)
        if this_start and move.restart:
            door.shut(server)  # it may have opened early, since the release had passed before
        if this_start and engine.offered(this_start) == target.id:
            routing.withdraw(server)
        raise Problem(failure, Failure.of(problem).kind) from problem
    if not move.on_trial:
        state.judge(server, target.id, True, detail)


def _make_way_for(target: Release) -> None:
    server = target.server
    with neighbours.turn_to_start(target, progress(server).say):
        pass  # the old engine serves while another server starts. The unit claims the turn
    enter(server, "draining", "Letting running replies end")
    draining.drain(server, progress(server).say)
    enter(server, "stopping", "Stopping the engine, if one runs. New requests wait")
    engine.stop(server)
    # The gate's own requests may be among those that the guard blames for earlier crashes.
    shutil.rmtree(server.guard_notes, ignore_errors=True)
    enter(server, "waiting", "Waiting for memory to come back")
    start.await_memory(target)
    releases.make_current(target)


def _prove(target: Release, this_start: engine.Running, since: float, on_trial: bool) -> str:
    """Returns what the verdict says."""
    server, say = target.server, progress(target.server).say
    milestones = Milestones(server, since, say)

    def meanwhile() -> None:
        milestones.tell()
        if on_trial:
            drop_an_unwanted_trial(server)

    engine.await_ready(target, this_start, meanwhile)
    door.open_if_proven(this_start)
    if state.load(server).starting:
        start.warm_up(this_start, say)
    enter(server, "verifying", f"Verifying release {target.id}: {', '.join(target.gate)}")
    report = gate.run(target, say, reports.of_trial(server, target.id) if on_trial else None)
    if not engine.still_runs(this_start):
        raise Problem("The engine crashed during its checks.")
    return f"Passed {', '.join(target.gate)}. Report: {report}"


def _evidence(target: Release, since: float, this_start: engine.Running | None) -> list[str]:
    if this_start and engine.still_runs(this_start) and engine.healthy(target):
        return []
    lines = crash.cause(target.server, since)
    for address, theirs in workers.tell(target, lambda worker: worker.last_words(seconds=time.time() - since)).items():
        lines += [f"worker {address}: {line}" for line in theirs]
    return [f"  {target.redact(line)}" for line in lines]
