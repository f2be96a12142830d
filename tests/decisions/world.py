"""A model of a host, driven by the real decisions. Each step is a place where a fault can strike.

The effects mirror host/supervisor/{moves,crashes}.py and host/server/start.py, which tests/host proves on real hosts.
"""

from contextlib import suppress
from typing import NamedTuple

from host.contract.decisions import activating, explaining, pruning, recovering, starting, trying
from host.contract.decisions.activating import BringUp, Check, End, GiveUp, Readings, Repair, TurnBack
from host.contract.decisions.trying import Announce, Hold
from host.contract.errors import Failure, Problem
from host.contract.state import Activation, Start, State, Stop, Verdict
from tests.decisions.owner import START_TIMEOUT, Owner

START_SECONDS, STALL_SECONDS = 720, 300


class Release(NamedTuple):
    id: str
    engine: str
    flaw: str | None = None  # "refused", "crashes", "hangs", "freezes", "mute" or "dies under load"


class Killed(Exception):
    """The supervisor dies, and systemd starts it again."""


class PowerCut(Exception):
    pass


FAULTS = {"failure": Problem, "kill": Killed, "power cut": PowerCut, "damage": Problem}
# A dismissal is what a controller sends when its time is up. It restarts the supervisor.
TRIAL_FAULTS = FAULTS | {"lost controller": None, "dismissal": Killed}


class World:
    def __init__(self, faults, keep):
        self.faults, self.keep = dict(faults), keep  # the kind of fault, by the number of the step that it strikes
        self.steps, self.boots, self.log = 0, 0, []
        self.state, self.disk = State(), {}
        self.current = self.serving = self.started_from = None
        self.enabled = self.unit_is_trying = self.runtime_is_damaged = self.damage_is_silent = False
        self.unreadable, self.gates = set(), []  # releases whose manifests are damaged; the gate's reports
        # What really happened, whatever the state says.
        self.confirmed, self.failed_since, self.struck_on_the_way_back = [], set(), False
        self.unexplained = set()
        # Those that a `rollback` has left, and those that the host has left for an earlier release in any way.
        self.rolled_back_from, self.passed_over, self.rollback_was_cut = set(), set(), False
        self.owner, self.start_hangs = Owner(self), False
        self.has_controller, self.to_try, self.routed = False, [], False

    def step(self, name, *, can_fail=False, booting=False):
        self.steps += 1
        fault = self.faults.get(self.steps)
        if fault == "damage":
            self.unreadable.add(self.state.pending.release if self.state.pending else self.current)
        if (fault in ("failure", "damage") and not can_fail) or (fault == "kill" and booting):
            fault = None
        if fault == "dismissal" and (booting or not self.dismiss()):
            fault = None
        self.log.append(f"{name}: {fault}" if fault else name)
        assert not self.routed or self.serving in self.confirmed, f"routes to an unproven release: {self.log}"
        if fault == "lost controller":
            self.has_controller = False
        elif fault:
            self.struck_on_the_way_back |= booting or bool(self.state.pending and self.state.pending.reverting)
            raise TRIAL_FAULTS[fault](name)

    # What users do

    def deploy(self, release):
        self.state.placed.append(release.id)
        self.disk[release.id] = release
        self.unreadable.discard(release.id)
        if self.activate(release.id) == "confirmed":
            self.prune()

    def tune(self, candidates):
        """The incumbent is tried first and last."""
        if not self.serving or self.serving != self.state.good[0]:
            return
        incumbent = self.disk[self.serving]
        self.has_controller, self.to_try = True, [incumbent, *candidates, incumbent]
        self.ask_for_a_trial()
        self.run_to_the_end()
        if self.has_controller:
            self.prune()

    def ask_for_a_trial(self):
        release = self.to_try.pop(0)
        self.state.placed.append(release.id)
        self.disk[release.id] = release
        self.unexplained.discard(release.id)
        trying.admit(self.state, Activation(release.id, "someone", "now", str(self.boots)))

    def dismiss(self):
        if under_way := self.state.is_lent_to_trials and not self.state.pending.reverting:
            self.state.pending.trial.dismissed = True
        return under_way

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
        self.routed = False
        self.serving = self.started_from = self.state.starting = None
        self.retry()

    def hang_at_each_start(self):
        """The sentinel ends each. The fifth is the last that hangs."""
        self.start_hangs = True
        self.crash()
        self.start_hangs = False
        self.retry()

    def stall_after_each_start(self):
        """It says that it is healthy until the watchdog kills it, and the crashes are too far apart for a loop."""
        for _ in range(3):
            if self.serving:
                self.owner.wait(STALL_SECONDS)
                self.crash()

    def lose_a_module(self):
        self.runtime_is_damaged, self.damage_is_silent = True, False

    def rot_a_module(self):
        """Its size and date stay as they were."""
        self.runtime_is_damaged = self.damage_is_silent = True

    def lose_the_state(self):
        stopped = self.state.stopped  # the disabled unit says as much
        self.state = recovering.rebuilt(self.gates, self.disk.keys(), "now")
        self.state.stopped = stopped
        # A report cannot tell a release that passed from one whose activation then ran to its end.
        self.confirmed = list(dict.fromkeys([*self.state.good, *self.confirmed]))
        self.passed_over |= set(self.state.rejected)
        self.rolled_back_from &= set(self.state.rejected)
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
        self.run_to_the_end()
        return activation.outcome

    def run_to_the_end(self):
        while self.state.pending:
            assert len(self.log) < 2000, "the activation never ends"
            try:
                self.supervise(self.disk[self.state.pending.release])
            except Killed:
                continue
            except PowerCut:
                self.boot()
        self.retry()

    def can_serve(self, release):
        is_sound = bool(self.serving and self.state.has_passed(self.serving))
        return is_sound and self.readable().get(self.started_from) == release.engine

    def supervise(self, candidate):
        rules = trying if self.state.is_lent_to_trials else activating
        incumbent_runs = any(self.can_serve(self.disk[good]) for good in self.state.good[:1])
        reusable = self.can_serve(candidate)
        found = Readings(self.current, self.readable(), False, reusable, incumbent_runs, self.has_controller)
        move = rules.first_move(self.state, found)
        while move:
            failure = None
            self.step(str(move))
            try:
                self.make(move, candidate)
            except Problem as problem:
                failure = Failure.of(problem)
            move = rules.next_move(self.state, found, move, failure)

    def make(self, move, candidate):
        match move:
            case Check():
                self.enter("checking")
                if candidate.flaw == "refused" or candidate.id in self.unreadable:
                    raise Problem("refused")
                if trying.is_abandoned(self.state, self.has_controller):
                    raise Problem(trying.CONTROLLER_GONE)
            case Announce():
                trying.announce(self.state, move)
                if move.stop_engine:
                    self.stop_engine()
            case Hold():
                self.hold(candidate)
            case Repair():
                was_damaged, self.runtime_is_damaged = self.runtime_is_damaged, False
                if not was_damaged:
                    raise Problem(move.failure.text, move.failure.kind)
            case BringUp():
                self.bring_up(self.disk[move.release], move.restart, move.on_trial)
            case TurnBack():
                self.state.turn_back(move.failure)
            case GiveUp() if move.spared and self.serving == move.spared:
                self.state.starting = None
                self.state.unblock(move.spared)
            case GiveUp():
                self.stop_engine()
            case End():
                self.end(move)

    def hold(self, candidate):
        """The controller measures, and then says what comes next."""
        if candidate.flaw == "dies under load" and self.serving == candidate.id:
            self.crash()
        if not trying.holds(self.state.pending or self.state.activations[-1], self.has_controller):
            return
        if self.to_try:
            self.ask_for_a_trial()
        else:
            self.dismiss()

    def bring_up(self, target, restart, on_trial):
        if self.state.pending.reverting:
            assert target.id not in self.rolled_back_from, f"goes back to what was rolled back from: {self.log}"
        try:
            if restart:
                self.enter("draining")
                self.enter("stopping")
                self.stop_engine()
                self.enter("waiting")
                self.current = target.id
                self.enter("starting")
                self.start_engine()
            else:
                self.enter("verifying")
                self.routed = False
                self.current = self.serving = target.id
                self.step("taken up", can_fail=True)
            self.enter("verifying")
            passes = self.disk[self.serving].flaw in (None, "dies under load")
            if not on_trial:
                self.gates.append((target.id, passes))
            if not passes:
                raise Problem("the gate failed")
            self.owner.gets_an_answer()
        except Problem as problem:
            if not on_trial:
                self.failed_since.add(target.id)
                self.state.judge(target.id, Verdict(False, str(problem), "now", {}))
            raise
        if not on_trial:
            self.state.judge(target.id, Verdict(True, "passed", "now", {}))

    def end(self, end):
        if end.serving:
            self.enabled = True
            self.step("enabled at boot")
            self.put_first(end.serving, self.state.pending.leaves if end.outcome == "confirmed" else None)
            self.failed_since.discard(end.serving)
            self.routed = True
        self.state.end_activation(end.outcome, end.failure, end.serving)
        self.unit_is_trying |= end.outcome == "failed" and starting.keeps_trying(self.state)

    def put_first(self, release, leaves):
        left = {leaves} - {None, release}
        later = self.confirmed[: self.confirmed.index(release)] if release in self.confirmed else []
        self.confirmed = list(dict.fromkeys([release, *self.confirmed]))
        self.rolled_back_from = (self.rolled_back_from | left) - {release}
        self.passed_over = {*self.passed_over, *later, *left} - {release}

    def enter(self, phase):
        self.state.activations[-1].phase = phase
        self.step(phase, can_fail=True)

    def start_engine(self, booting=False):
        self.unit_is_trying = True
        chosen = self.disk[starting.release_to_start(self.state, self.current, self.readable())]
        self.current, self.state.starting = chosen.id, Start(chosen.id, str(self.boots))
        assert not booting or chosen.id not in self.rolled_back_from, f"starts what was rolled back from: {self.log}"
        if chosen.flaw == "freezes":
            raise PowerCut
        if chosen.flaw == "hangs" or self.start_hangs:
            self.owner.wait(START_TIMEOUT)
            self.state.starting = None
            raise Problem("not ready in time")
        if chosen.flaw == "crashes" or self.runtime_is_damaged or chosen.id in self.unreadable:
            self.state.starting = None
            raise Problem("crashed", "crash")
        self.owner.wait(START_SECONDS)
        self.serving = self.started_from = chosen.id
        assert not booting or chosen.id in self.confirmed, f"starts an unproven release by itself: {self.log}"
        self.step("warming up", can_fail=not booting, booting=booting)
        self.state.starting = None
        self.routed = not self.state.pending

    def stop_engine(self):
        self.serving = self.started_from = self.state.starting = None
        self.unit_is_trying = self.routed = False

    def boot(self):
        self.boots += 1
        assert self.boots < 50, "the box reboots without end"
        self.serving = self.started_from = None
        self.routed = self.has_controller = False
        cut = self.state.pending
        had_begun = cut and not (cut.trial or cut.reverting) and cut.phase not in ("queued", "checking")
        if had_begun and (cut.leaves or self.state.is_a_way_back(cut.release)):
            self.put_first(cut.release, cut.leaves)
            self.rollback_was_cut = True
        self.state.close_earlier_boots(str(self.boots), "now")
        self.owner.boot()
        self.unit_is_trying = self.enabled
        self.retry()

    def retry(self):
        """The unit's own starts. Its runtime is examined after each one that crashes."""
        for restarts in range(5):
            if self.serving or not self.unit_is_trying:
                return
            try:
                self.start_engine(booting=True)
            except PowerCut:
                self.boot()
            except Problem as problem:
                self.log.append(f"not started: {problem}")
                if problem.kind == "crash" and (starting.repair_is_thorough(restarts) or not self.damage_is_silent):
                    self.runtime_is_damaged = False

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
