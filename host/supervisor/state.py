"""What the host remembers: good releases, verdicts, activations and the guards' interventions."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime

from . import machine, paths, store

HISTORY = 20


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@dataclass
class Verdict:
    passed: bool
    detail: str
    at: str = field(default_factory=now)
    machine: dict[str, str] = field(default_factory=machine.fingerprint)


@dataclass
class Activation:
    release: str
    by: str
    at: str = field(default_factory=now)
    boot_id: str = field(default_factory=machine.boot_id)
    phase: str = "queued"  # then checking, draining, waiting, starting, verifying
    reverting: bool = False
    outcome: str | None = None  # confirmed, refused, reverted, failed or interrupted
    failure: str = ""


@dataclass
class State:
    good: list[str] = field(default_factory=list)  # the last good release comes first
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    blocked: list[str] = field(default_factory=list)  # were starting when the box went down
    starting: dict[str, str] | None = None
    stopped: dict[str, str] | None = None  # by whom and when, until the next activation
    activations: list[Activation] = field(default_factory=list)
    events: list[dict[str, str]] = field(default_factory=list)

    @property
    def pending(self) -> Activation | None:
        return next((activation for activation in self.activations if activation.outcome is None), None)

    def note(self, text: str) -> None:
        self.events.append({"at": now(), "text": text})

    def why_unverified(self, release: str) -> str | None:
        verdict = self.verdicts.get(release)
        if verdict is None:
            return "it has not passed its checks yet"
        if not verdict.passed:
            return verdict.detail
        changes = [
            f"{name} changed from {verdict.machine[name]} to {value}"
            for name, value in machine.fingerprint().items()
            if verdict.machine.get(name, value) != value
        ]
        return "; ".join(changes) or None

    def _account_for_reboot(self) -> None:
        """A frozen box runs no clean-up, so what an earlier boot left open is closed on reading."""
        boot_id = machine.boot_id()
        if self.starting and self.starting["boot_id"] != boot_id:
            self.blocked.append(self.starting["release"])
            self.note(f"The box went down while {self.starting['release']} was starting; it will not start by itself.")
            self.starting = None
        if (pending := self.pending) and pending.boot_id != boot_id:
            pending.outcome = "interrupted"
            pending.failure = f"{pending.failure}\nThe box went down in phase '{pending.phase}'.".strip()


def load() -> State:
    stored = store.read(paths.STATE) or {}
    stored["verdicts"] = {release: Verdict(**verdict) for release, verdict in stored.get("verdicts", {}).items()}
    stored["activations"] = [Activation(**activation) for activation in stored.get("activations", [])]
    state = State(**stored)
    state._account_for_reboot()
    return state


@contextmanager
def edit() -> Iterator[State]:
    lock = os.open(paths.STATE.parent, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        state = load()
        yield state
        del state.activations[:-HISTORY], state.events[:-HISTORY]
        store.write(paths.STATE, asdict(state))
    finally:
        os.close(lock)


def note(text: str) -> None:
    print(text, flush=True)
    with edit() as state:
        state.note(text)
