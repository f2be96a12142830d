"""What has really happened, whatever the state says; and the promises that must hold at every moment."""

from collections import defaultdict
from dataclasses import dataclass, field

from host.contract.state import Activation
from host.records import state

from . import faults
from .model.box import DRAIN_SECONDS


@dataclass
class Truth:
    """Of one server."""

    proofs: set = field(default_factory=set)  # each release that has passed a gate, with the system that it ran on
    gates: list = field(default_factory=list)
    confirmed: list = field(default_factory=list)  # the latest comes first
    failed_since: set = field(default_factory=set)
    rolled_back_from: set = field(default_factory=set)  # by `rollback`
    passed_over: set = field(default_factory=set)  # left for an earlier release in any way
    unexplained: set = field(default_factory=set)  # on the disk when the state was lost
    pending: Activation | None = None
    is_stopped: bool | None = False  # None if nobody can know
    has_lost_its_state: bool = False
    door_moves: int = 0

    def put_first(self, release, leaves):
        left = {leaves} - {None, release}
        later = self.confirmed[: self.confirmed.index(release)] if release in self.confirmed else []
        self.confirmed = list(dict.fromkeys([release, *self.confirmed]))
        self.rolled_back_from = (self.rolled_back_from | left) - {release}
        self.passed_over = {*self.passed_over, *later, *left} - {release}

    @property
    def is_on_trial(self):
        return bool(self.pending and self.pending.trial and not self.pending.reverting)


class Witness:
    def __init__(self, box):
        self.box, self.of = box, defaultdict(Truth)
        self.begin_a_command()

    def begin_a_command(self):
        self.may_cut_from = self.box.clock.now + DRAIN_SECONDS
        self.struck, self.way_back_was_struck = [], False

    def serving(self, server):
        """The release whose answers people would get."""
        return engine.for_people if (engine := self.box.engines.generating(server)) else None

    def look(self):
        for server, engine in self.box.engines.running.items():
            truth, is_open = self.of[server], self.box.door(server) == "open"
            is_proven = (engine.for_people, engine.system) in truth.proofs
            assert is_proven or not is_open, "the door is open to an unproven release"
            assert is_proven or not server.ready.exists(), "routes to an unproven release"
            assert not (is_open and truth.is_on_trial and truth.pending.trial.outcome == "passed"), "open in a trial"

    def sees_a_change(self, path):
        for server, truth in self.of.items():
            truth.door_moves += path is server.door
            if path is server.state or path is server.unsaved_state:
                self._follow(server, truth, state.load(server))
        self.look()

    def sees_a_start(self, release):
        truth = self.of[release.server]
        if not (truth.pending and truth.pending.release == release.id):
            assert release.id in truth.confirmed, "starts an unproven release by itself"
            assert release.id not in truth.rolled_back_from, "starts what was rolled back from"
        total, available = self.box.engines.total_and_available()
        assert release.memory.need(total) <= available, "starts on top of memory that is not free"
        loading = [other for other in self.box.engines.running.values() if other.loaded_at > self.box.clock.now]
        assert not loading, "starts while another server does"
        assert "ct direction reply drop" in self.box.firewall, "starts with its ports open to other hosts"

    def sees_a_gate(self, server, release, engine, passed):
        truth, door = self.of[server], self.box.door(server)
        truth.gates.append(release)
        if self.struck == [faults.cancel] and self.box.clock.process.name == "activate":
            assert truth.pending.reverting, "goes on after `cancel`"
        if truth.is_on_trial:
            assert door != "open", "open in a trial"
        elif passed:
            is_known = release in truth.confirmed[:2] and release not in truth.failed_since
            is_known &= not truth.has_lost_its_state
            if is_known and (release, engine.system) in truth.proofs and truth.pending and not self.struck:
                assert door == "open", "people wait for the gate of a proven release"
            truth.proofs.add((release, engine.system))
            if truth.pending and truth.is_stopped:
                truth.is_stopped = None  # until the activation has ended, a fault may leave it either way

    def sees_a_cut(self, server):
        assert self.box.clock.now >= self.may_cut_from, "cuts a reply"

    def sees_a_boot(self):
        """A rollback holds once its release has been checked."""
        for truth in self.of.values():
            cut, truth.pending = truth.pending, None
            if cut and not (cut.trial or cut.reverting or cut.cancelled_by or cut.phase in ("queued", "checking")):
                goes_back = cut.release in truth.confirmed[1:] and cut.release not in truth.passed_over
                if cut.leaves or goes_back:
                    truth.put_first(cut.release, cut.leaves)
                    self.way_back_was_struck = True

    def _follow(self, server, truth, stored):
        assert not (stored.stopped and self.box.systemd.unit(server.unit).is_enabled), "stopped, but starts at boot"
        truth.failed_since |= {release for release, verdict in stored.verdicts.items() if not verdict.passed}
        if truth.pending and not stored.pending:
            ended = stored.activations[-1]
            if ended.outcome in ("confirmed", "reverted", "tried"):
                serving = server.current_this_boot.readlink().name
                assert any(serving == release for release, _ in truth.proofs), "confirms an unproven release"
                truth.put_first(serving, ended.leaves if ended.outcome == "confirmed" else None)
                truth.failed_since.discard(serving)
                truth.is_stopped = False
        truth.pending = stored.pending
        if stored.pending:
            truth.unexplained.discard(stored.pending.release)
