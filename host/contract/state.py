"""What the host remembers, and each way in which that changes."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

Phase = Literal["queued", "checking", "draining", "waiting", "starting", "verifying", "trying"]
Outcome = Literal["confirmed", "refused", "reverted", "failed", "interrupted", "tried"]
ON_TRIAL = "it is a trial of `sparkwright tune`, after which the last good release comes back"


@dataclass
class Verdict:
    passed: bool
    detail: str
    at: str
    machine: dict[str, str]  # the kernel, driver and OS on which it was reached; empty if that was lost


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
    starting: Start | None = None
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
    def known_releases(self) -> set[str]:
        return {*self.placed, *self.good, *self.verdicts, *(activation.release for activation in self.activations)}

    def note(self, now: str, text: str) -> None:
        """A repeat only moves the event's time, so that endless retries push no other event out."""
        if self.events and self.events[-1].text == text:
            self.events.pop()
        self.events.append(Event(now, text))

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
        return "; ".join(changes(verdict.machine, machine, "{} changed from {} to {}")) or None

    def judge(self, release: str, verdict: Verdict) -> None:
        self.verdicts[release] = verdict
        if verdict.passed:
            self.unblock(release)

    def unblock(self, release: str) -> None:
        self.blocked = [blocked for blocked in self.blocked if blocked != release]

    def make_last_good(self, release: str) -> None:
        self.good = [release, *(good for good in self.good if good != release)]
        self.stopped = None

    def turn_back(self, failure: str) -> None:
        activation = self.activations[-1]
        activation.reverting, activation.failure = True, failure
        # The last good release stays on the list even if it failed: it is the best that the next boot has.
        if activation.release in self.good[1:] and not self.has_passed(activation.release) and not activation.trial:
            self.good.remove(activation.release)

    def end_activation(self, outcome: Outcome, failure: str, serving: str | None) -> None:
        self.activations[-1].outcome, self.activations[-1].failure = outcome, failure
        if serving:
            self.make_last_good(serving)

    def forget_all_but(self, releases: Collection[str], on_disk: Collection[str]) -> None:
        """The others still count as placed until they are gone, so that a prune which is cut short can go on."""
        self.placed = sorted(self.known_releases.intersection(on_disk))
        self.good = [good for good in self.good if good in releases]
        self.blocked = [blocked for blocked in self.blocked if blocked in releases]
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
            pending.outcome = "interrupted"
            pending.failure = f"{pending.failure}\nThe box went down in phase '{pending.phase}'.".strip()


def changes(then: dict[str, str], now: dict[str, str], wording: str) -> list[str]:
    return [wording.format(name, then[name], value) for name, value in now.items() if then.get(name, value) != value]
