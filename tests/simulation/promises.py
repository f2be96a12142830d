"""The promises that hold once a command has ended and the box has come to rest. witness.py has the others."""

from typing import NamedTuple

from host.answers import Answers
from host.contract.manifest import MANIFEST
from host.contract.servers import MAIN
from host.contract.state import State
from host.records import releases, state

from . import commands, faults, owner
from .model.clock import TICK

LONGEST_RECOVERY_SECONDS = 900


class Before(NamedTuple):
    """A server as a command found it."""

    serving: str | None
    engine: object
    state: State
    on_disk: set
    door_moves: int


def before(box, server):
    serving, engine = box.witness.serving(server), box.engines.running.get(server)
    return Before(serving, engine, state.load(server), _on_disk(server), box.witness.of[server].door_moves)


def come_to_rest(box):
    for _ in range(LONGEST_RECOVERY_SECONDS // TICK):
        box.clock.wait(1)
        if not box.engines.lingering() and all(_is_at_rest(box, server) for server in box.witness.of):
            return
        box.clock.wait(TICK - 1)


def _is_at_rest(box, server):
    unit, stored = box.systemd.unit(server.unit), state.load(server)
    if not all(box.systemd.unit(name).is_down for name in (server.activate_unit, server.verify_unit)):
        return False
    if not (serving := box.witness.serving(server)):
        if unit.is_down:
            return box.door(server) == ("stopped" if stored.stopped else "shut")
        return unit.state == "auto-restart" and not _could_serve(box, server)
    verdict = stored.verdicts.get(serving)
    is_judged = verdict and verdict.machine.get("libc", box.system) == box.system
    is_in_service = box.door(server) == "open" and server.ready.exists()
    return unit.state == "active" and not stored.starting and is_judged and (is_in_service or not verdict.passed)


def check(box, server):
    truth, stored, serving = box.witness.of[server], state.load(server), box.witness.serving(server)
    assert serving is None or serving in truth.confirmed, "serves an unproven release"
    assert serving not in truth.rolled_back_from, "serves what was rolled back from"
    assert set(owed(truth)) <= _on_disk(server), "pruned too early"
    assert set(owed(truth)) <= set(stored.good), "forgot a good release"
    assert truth.unexplained <= _on_disk(server), "pruned what the state does not explain"
    for release in releases.all_readable(server):
        is_needed = release.id in (*owed(truth), serving)
        assert box.stock.is_complete(release) or not is_needed, "pruned a runtime or a checkpoint in use"
    if truth.is_stopped or stored.stopped:
        assert not box.systemd.unit(server.unit).is_enabled, "stopped, but starts at boot"
        assert box.door(server) == "stopped" and server not in box.engines.running, "a stopped server does not say so"
    if truth.is_stopped is False:
        assert box.door(server) != "stopped", "says that it is stopped"
    if serving:
        _check_serving(box, server, serving)
    else:
        assert not _could_serve(box, server), "stays down"
        assert "`sparkwright" in Answers(server).status().down_because, "names no remedy"


def _check_serving(box, server, serving):
    truth = box.witness.of[server]
    if box.door(server) != "open":
        is_proven = (serving, box.engines.running[server].system) in truth.proofs
        assert not is_proven or serving in truth.failed_since or damaged(server), "the door stays shut"
        assert "`sparkwright" in (Answers(server).status().door_problem or ""), "names no remedy for a shut door"
    if serving != truth.confirmed[0]:
        assert "fallback" in owner.told(server), "the fallback is not told"


def check_the_change(box, server, was, command):
    """Of the server that the command was about."""
    witness, stored, serving = box.witness, state.load(server), box.witness.serving(server)
    tried = [each for each in stored.activations if each not in was.state.activations]
    was_well = was.serving and box.systemd.unit(server.unit).is_enabled and not box.stock.damaged_runtimes
    if not (tried and was_well) or witness.way_back_was_struck or damaged(server):
        return
    if tried[0].release != was.serving and len(witness.struck) < 2:
        assert serving, "did not go back"
    if tried[0].cancelled_by and witness.struck == [faults.cancel] and [was.serving] == was.state.good[:1]:
        assert serving == was.serving or tried[0].outcome == "confirmed", "`cancel` did not go back"
    if command is commands.tune:
        _check_the_trials(box, was, stored)


def _check_the_trials(box, was, stored):
    assert box.witness.serving(MAIN) == was.serving and box.door(MAIN) == "open", "the incumbent is not back"
    assert stored.good[: commands.KEEP] == was.state.good[: commands.KEEP], "evicted a good release"
    for release in stored.verdicts.keys() - {was.serving}:
        assert stored.verdicts[release].at == getattr(was.state.verdicts.get(release), "at", None), "judged a trial"
    assert box.witness.struck or _on_disk(MAIN) <= was.on_disk, "left a trial on the disk"


def check_a_bystander(box, server, was):
    if was.serving:
        assert box.engines.running.get(server) is was.engine, "stopped another server"
        assert box.witness.of[server].door_moves == was.door_moves, "shut another server"


def check_the_way_back(box, server):
    """It changes the box."""
    truth = box.witness.of[server]
    box.engines.flaws_ahead = []
    for release in damaged(server):  # as a deploy of its settings does
        (server.releases / release / MANIFEST).write_text(box.stock.manifests[release])
    if truth.confirmed:
        wanted = owed(truth)
        commands.start(box, server)
        assert box.witness.serving(server) == truth.confirmed[0], "no way back"
        for release in wanted[1:]:
            assert commands.activate(box, release, server) == "confirmed", "no way back"


def owed(truth):
    """The releases that a user has a right to go back to."""
    return [release for release in truth.confirmed[: commands.KEEP] if release not in truth.failed_since]


def _could_serve(box, server):
    truth, stored = box.witness.of[server], state.load(server)
    may_start = set(stored.good) - set(stored.blocked) - damaged(server) - truth.passed_over
    is_wanted = box.systemd.unit(server.unit).is_enabled and not stored.stopped
    return bool(may_start and is_wanted)


def _on_disk(server):
    return {folder.name for folder in server.releases.glob("[!.]*")}


def damaged(server):
    return _on_disk(server) - {release.id for release in releases.all_readable(server)}
