"""A model of a host, driven by the real decisions. Each step is a place where a fault can strike.

The effects mirror host/supervisor/{moves,crashes}.py and host/server/start.py, which tests/host proves on real hosts.
"""

from contextlib import suppress
from typing import NamedTuple

from host.contract.decisions import activating, explaining, pruning, recovering, starting
from host.contract.decisions.activating import BringUp, Check, End, GiveUp, Readings, Repair, TurnBack
from host.contract.errors import Problem
from host.contract.state import Activation, Start, State, Stop, Verdict
from host.contract.wording import CRASHED


class Release(NamedTuple):
    id: str
    engine: str
    flaw: str | None = None  # "refused", "crashes", "freezes" or "mute"


class Killed(Exception):
    """The supervisor dies, and systemd starts it again."""


class PowerCut(Exception):
    pass


FAULTS = {"failure": Problem, "kill": Killed, "power cut": PowerCut, "damage": Problem}


class World:
    def __init__(self, faults, keep):
        self.faults, self.keep = dict(faults), keep  # the kind of fault, by the number of the step that it strikes
        self.steps, self.boots, self.log = 0, 0, []
        self.state, self.disk = State(), {}
        self.current = self.serving = self.started_from = None
        self.enabled = self.unit_is_trying = self.runtime_is_damaged = False
        self.unreadable, self.gates = set(), []  # releases whose manifests are damaged; the gate's reports
        # What really happened, whatever the state says.
        self.confirmed, self.failed_since, self.struck_on_the_way_back = [], set(), False
        self.unexplained = set()

    def step(self, name, *, can_fail=False, booting=False):
        self.steps += 1
        fault = self.faults.get(self.steps)
        if fault == "damage":
            self.unreadable.add(self.state.pending.release if self.state.pending else self.current)
        if (fault in ("failure", "damage") and not can_fail) or (fault == "kill" and booting):
            fault = None
        self.log.append(f"{name}: {fault}" if fault else name)
        if fault:
            self.struck_on_the_way_back |= booting or bool(self.state.pending and self.state.pending.reverting)
            raise FAULTS[fault](name)

    # What users do

    def deploy(self, release):
        self.state.placed.append(release.id)
        self.disk[release.id] = release
        self.unreadable.discard(release.id)
        if self.activate(release.id) == "confirmed":
            self.prune()

    def rollback(self):
        with suppress(Problem):
            self.activate(activating.rollback_target(self.state, self.current), leaves=self.current)

    def start(self):
        if self.state.good:
            self.activate(self.state.good[0])

    def stop(self):
        self.state.stopped, self.enabled = Stop("someone", "now"), False
        self.stop_engine()

    def reboot(self):
        self.stop_engine()
        self.boot()

    # What happens to a host

    def crash(self):
        """systemd starts the engine again, however often it comes to this."""
        self.serving = self.started_from = self.state.starting = None
        self.retry()

    def lose_a_module(self):
        self.runtime_is_damaged = True

    def lose_the_state(self):
        stopped = self.state.stopped  # the disabled unit says as much
        self.state = recovering.rebuilt(self.gates, self.disk.keys(), "now")
        self.state.stopped = stopped
        # A report cannot tell a release that passed from one whose activation then ran to its end.
        self.confirmed = list(dict.fromkeys([*self.state.good, *self.confirmed]))
        self.unexplained |= self.disk.keys() - set(self.state.good)
        self.retry()

    def why_down(self):
        return explaining.why_down(self.state, explaining.Outage(self.readable(), self.unit_is_trying))

    # What the host does

    def readable(self):
        return {each.id: each.engine for each in self.disk.values() if each.id not in self.unreadable}

    def activate(self, release_id, leaves=None):
        activating.require_idle(self.state)
        activation = Activation(release_id, "someone", "now", str(self.boots), leaves=leaves)
        self.state.activations.append(activation)
        self.unexplained.discard(release_id)
        while self.state.pending:
            assert len(self.log) < 2000, "the activation never ends"
            try:
                self.supervise(self.disk[release_id])
            except Killed:
                continue
            except PowerCut:
                self.boot()
        self.retry()
        return activation.outcome

    def supervise(self, candidate):
        reusable = bool(self.serving and self.state.has_passed(self.serving))
        reusable = reusable and self.readable().get(self.started_from) == candidate.engine
        found = Readings(self.current, self.readable(), False, reusable)
        move = activating.first_move(self.state, found)
        while move:
            failure = None
            self.step(str(move))
            try:
                self.make(move, candidate)
            except Problem as problem:
                failure = str(problem)
            move = activating.next_move(self.state, found, move, failure)

    def make(self, move, candidate):
        match move:
            case Check():
                self.enter("checking")
                if candidate.flaw == "refused" or candidate.id in self.unreadable:
                    raise Problem("refused")
            case Repair():
                was_damaged, self.runtime_is_damaged = self.runtime_is_damaged, False
                if not was_damaged:
                    raise Problem(move.failure)
            case BringUp():
                self.bring_up(self.disk[move.release], move.restart)
            case TurnBack():
                self.state.turn_back(move.failure)
            case GiveUp() if move.spared and self.serving == move.spared:
                self.state.starting = None
                self.state.unblock(move.spared)
            case GiveUp():
                self.stop_engine()
            case End():
                self.end(move)

    def bring_up(self, target, restart):
        try:
            if restart:
                self.enter("draining")
                self.stop_engine()
                self.enter("waiting")
                self.current = target.id
                self.enter("starting")
                self.start_engine()
            else:
                self.enter("verifying")
                self.current = self.serving = target.id
                self.step("taken up", can_fail=True)
            self.enter("verifying")
            self.gates.append((target.id, not self.disk[self.serving].flaw))
            if self.disk[self.serving].flaw:
                raise Problem("the gate failed")
        except Problem as problem:
            self.failed_since.add(target.id)
            self.state.judge(target.id, Verdict(False, str(problem), "now", {}))
            raise
        self.state.judge(target.id, Verdict(True, "passed", "now", {}))

    def end(self, end):
        if end.serving:
            self.enabled = True
            self.step("enabled at boot")
            self.confirmed = list(dict.fromkeys([end.serving, *self.confirmed]))
            self.failed_since.discard(end.serving)
        self.state.end_activation(end.outcome, end.failure, end.serving)
        self.unit_is_trying |= end.outcome == "failed" and starting.keeps_trying(self.state)

    def enter(self, phase):
        self.state.activations[-1].phase = phase
        self.step(phase, can_fail=True)

    def start_engine(self, booting=False):
        self.unit_is_trying = True
        chosen = self.disk[starting.release_to_start(self.state, self.current, self.readable())]
        self.current, self.state.starting = chosen.id, Start(chosen.id, str(self.boots))
        if chosen.flaw == "freezes":
            raise PowerCut
        if chosen.flaw == "crashes" or self.runtime_is_damaged or chosen.id in self.unreadable:
            self.state.starting = None
            raise Problem(CRASHED)
        self.serving = self.started_from = chosen.id
        self.step("warming up", can_fail=not booting, booting=booting)
        self.state.starting = None

    def stop_engine(self):
        self.serving = self.started_from = self.state.starting = None
        self.unit_is_trying = False

    def boot(self):
        self.boots += 1
        assert self.boots < 50, "the box reboots without end"
        self.serving = self.started_from = None
        self.state.close_earlier_boots(str(self.boots), "now")
        self.unit_is_trying = self.enabled
        self.retry()

    def retry(self):
        """The unit's own starts. Its runtime is examined after each one that crashes."""
        for _ in range(2):
            try:
                if self.unit_is_trying and not self.serving:
                    self.start_engine(booting=True)
            except PowerCut:
                self.boot()
            except Problem as problem:
                self.log.append(f"not started: {problem}")
                self.runtime_is_damaged &= str(problem) != CRASHED

    def prune(self):
        kept = pruning.releases_to_keep(self.state, set(self.disk), [self.current, self.started_from], self.keep)
        self.state.forget_all_but(kept, self.disk)
        try:
            for release_id in sorted(self.disk.keys() - kept):
                del self.disk[release_id]
                self.step(f"pruned {release_id}")
        except Killed:
            return
        except PowerCut:
            self.boot()
