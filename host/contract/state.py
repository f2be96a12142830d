"""What the host remembers, and each way in which that changes."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

Phase = Literal["queued", "checking", "draining", "stopping", "waiting", "starting", "verifying", "trying"]
Outcome = Literal["confirmed", "refused", "reverted", "failed", "interrupted", "tried"]
EventKind = Literal["out of memory", "other"]
BEFORE_AN_UPDATE = " before its update"
ON_TRIAL = "it is a trial of `sparkwright tune`, after which the last good release comes back"


@dataclass
class Verdict:
    passed: bool
    detail: str
    at: str
    machine: dict[str, str]  # the kernel, driver, OS and libraries on which it was reached; empty if that was lost
    passed_before: bool = True  # of a failure: whether the release had passed on that very system


@dataclass
class Trial:
    """How a release fared that only borrows the host. It gets no verdict, and so never becomes a good release."""

    outcome: Literal["passed", "refused", "failed"] | None = None
    failure: str = ""
    dismissed: bool = False  # the controller wants no further trial


@dataclass
class Activation:
    release: str
    by: str
    at: str
    boot_id: str
    phase: Phase = "queued"
    reverting: bool = False
    outcome: Outcome | None = None
    failure: str = ""
    leaves: str | None = None  # the release that a plain `rollback` goes back from
    trial: Trial | None = None  # if set, `release` is the latest of a series, which ends with the last good one back
    interrupted_at: str | None = None  # when the box was up again
    cancelled_by: str | None = None


@dataclass
class Start:
    release: str
    boot_id: str


@dataclass
class Stop:
    by: str
    at: str


@dataclass
class Event:
    at: str
    text: str
    kind: EventKind = "other"


@dataclass
class Crash:
    at: str
    release: str
    cause: str


@dataclass
class State:
    good: list[str] = field(default_factory=list)  # the last good release comes first
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    blocked: list[str] = field(default_factory=list)  # were starting when the box went down
    rejected: list[str] = field(default_factory=list)  # good releases that were rolled back from
    starting: Start | None = None
    loaded: dict[str, str] = field(default_factory=dict)  # the system's libraries at the engine's latest start
    stopped: Stop | None = None  # until the next activation
    activations: list[Activation] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    crashes: list[Crash] = field(default_factory=list)
    refusal: str = ""  # why the engine's latest start was not allowed, if it was not
    placed: list[str] = field(default_factory=list)  # the releases that deploys have put on the disk

    @property
    def pending(self) -> Activation | None:
        return next((activation for activation in self.activations if activation.outcome is None), None)

    @property
    def is_lent_to_trials(self) -> bool:
        return bool(self.pending and self.pending.trial)

    @property
    def may_start(self) -> list[str]:
        """The releases that the host may start unasked, the best one first."""
        return [good for good in self.good if good not in self.blocked and good not in self.rejected]

    @property
    def known_releases(self) -> set[str]:
        return {*self.placed, *self.good, *self.verdicts, *(activation.release for activation in self.activations)}

    def note(self, now: str, text: str, kind: EventKind = "other") -> None:
        """A repeat only moves the event's time, so that endless retries push no other event out."""
        if self.events and self.events[-1].text == text:
            self.events.pop()
        self.events.append(Event(now, text, kind))

    def has_passed(self, release: str) -> bool:
        return release in self.verdicts and self.verdicts[release].passed

    def why_unverified(self, release: str, machine: dict[str, str]) -> str | None:
        verdict = self.verdicts.get(release)
        if self.is_lent_to_trials and release not in self.good[:1]:
            return ON_TRIAL
        if verdict is None:
            return "it has not passed its checks yet"
        if not verdict.passed or not verdict.machine:
            return verdict.detail
        updates = changes(verdict.machine, machine)
        return f"{'; '.join(updates)}. The host runs its gate by itself" if updates else None

    def begin_start(self, start: Start, libraries: dict[str, str]) -> None:
        """An engine keeps the libraries that it has loaded, so a gate that it passed did not try their updates."""
        for verdict in self.verdicts.values():
            if libraries.items() <= verdict.machine.items():
                verdict.machine = verdict.machine | self.loaded
        self.starting, self.loaded, self.refusal = start, libraries, ""

    def judge(self, release: str, verdict: Verdict) -> None:
        earlier = self.verdicts.get(release)
        if not verdict.passed:
            is_same_system = bool(earlier and earlier.machine and not changes(earlier.machine, verdict.machine))
            verdict.passed_before &= is_same_system and bool(earlier and (earlier.passed or earlier.passed_before))
        self.verdicts[release] = verdict
        if verdict.passed:
            self.unblock(release)

    def outdate_verdicts(self) -> None:
        """Any package may break a server. So after an update, each release counts as being on a new system."""
        for verdict in self.verdicts.values():
            name = verdict.machine.get("os", "the system").removesuffix(BEFORE_AN_UPDATE)
            verdict.machine = verdict.machine | {"os": name + BEFORE_AN_UPDATE}

    def unblock(self, release: str) -> None:
        self.blocked = [blocked for blocked in self.blocked if blocked != release]

    def is_a_way_back(self, release: str) -> bool:
        """Whether to activate it is to roll back, be it by `rollback` or by deploying earlier settings."""
        return release in self.good[1:] and release not in self.rejected

    def make_last_good(self, release: str, leaves: str | None = None) -> None:
        left = self.good[: self.good.index(release)] if self.is_a_way_back(release) else []
        self.good = [release, *(good for good in self.good if good != release)]
        self.rejected = [good for good in self.good[1:] if good in (*self.rejected, *left, leaves)]

    def turn_back(self, failure: str) -> None:
        activation = self.activations[-1]
        activation.reverting, activation.failure = True, failure
        # The last good release stays on the list even if it failed: it is the best that the next boot has.
        if activation.release in self.good[1:] and not self.has_passed(activation.release) and not activation.trial:
            self.good.remove(activation.release)

    def end_activation(self, outcome: Outcome, failure: str, serving: str | None) -> None:
        activation = self.activations[-1]
        activation.outcome, activation.failure = outcome, failure
        if serving:
            self.make_last_good(serving, activation.leaves if outcome == "confirmed" else None)
            self.stopped = None

    def forget_all_but(self, releases: Collection[str], on_disk: Collection[str]) -> None:
        """The others still count as placed until they are gone, so that a prune which is cut short can go on."""
        self.placed = sorted(self.known_releases.intersection(on_disk))
        self.good = [good for good in self.good if good in releases]
        self.blocked = [blocked for blocked in self.blocked if blocked in releases]
        self.rejected = [rejected for rejected in self.rejected if rejected in releases]
        self.verdicts = {release: verdict for release, verdict in self.verdicts.items() if release in releases}

    def close_earlier_boots(self, boot_id: str, now: str) -> None:
        """A frozen box runs no clean-up, so this closes what an earlier boot left open."""
        if self.starting and self.starting.boot_id != boot_id:
            culprit, self.starting = self.starting.release, None
            # After trials, the last good release gets one more start, which is blamed like any other.
            if not (self.is_lent_to_trials and culprit in self.good[:1]):
                self.blocked.append(culprit)
                self.note(now, f"The box went down while {culprit} was starting; it will not start by itself.")
        if (pending := self.pending) and pending.boot_id != boot_id:
            pending.outcome, pending.interrupted_at = "interrupted", now
            pending.failure = f"{pending.failure}\nThe box went down in phase '{pending.phase}'.".strip()
            if self._was_rolling_back(pending):
                self.make_last_good(pending.release, pending.leaves)

    def _was_rolling_back(self, activation: Activation) -> bool:
        """A rollback holds once its release has been checked, unless that release then fails."""
        if activation.trial or activation.reverting or activation.cancelled_by:
            return False
        if activation.phase in ("queued", "checking"):
            return False
        return self.is_a_way_back(activation.release) or bool(activation.leaves and activation.release in self.good)


def changes(then: dict[str, str], now: dict[str, str], wording: str = "{} changed from {} to {}") -> list[str]:
    return [wording.format(name, then[name], value) for name, value in now.items() if then.get(name, value) != value]
