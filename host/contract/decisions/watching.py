"""When the watchdog acts, when a cluster's head gives up on a worker, and when the host checks itself."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from host.contract.replies import Summary, WorkerReport
from host.contract.state import State

SAMPLES_IN_A_TIMEOUT = 10
LONGEST_INTERVAL, LONGEST_IDLE = 30, 100  # whatever the timeout, since the alerts tell of a long silence
WORKER_SILENCE_SECONDS = 20
DUE_AFTER = timedelta(hours=20)  # under a day, or the daily timer would find yesterday's run too fresh


@dataclass(frozen=True)
class Watch:
    """Tells a hung engine from a busy or an idle one. /health says 200 for all three."""

    timeout: float
    signs: tuple[str, ...] = ()  # the lines of the engine's metrics that move while it works
    quiet: float = 0  # seconds since they last did

    @property
    def interval(self) -> float:
        return min(self.timeout / SAMPLES_IN_A_TIMEOUT, LONGEST_INTERVAL)

    def after_sample(self, seconds: float, status: int | None, signs: tuple[str, ...]) -> "Watch":
        locked_out = status == 401  # by an emptied keys file. Never kill blind
        if locked_out or (signs and signs != self.signs):
            return Watch(self.timeout, signs)
        # A wait and a request take two intervals at most. Any longer means that we were paused too, as in a VM.
        return Watch(self.timeout, self.signs, self.quiet + min(seconds, 2 * self.interval))

    def should_probe(self) -> bool:
        """An idle engine's counters stand still too, so it is given something to count."""
        return self.quiet > min(self.timeout / 3, LONGEST_IDLE)

    def should_kill(self) -> bool:
        return self.quiet > self.timeout


def lost_worker(invocation: str, reports: Mapping[str, WorkerReport], silences: Mapping[str, float]) -> str | None:
    """Why the head's start cannot go on, if so. `silences` has the seconds since each worker was last heard."""
    for address, seconds in silences.items():
        if address in reports and reports[address].joined != invocation:
            return f"the worker {address} stopped"
        if seconds > WORKER_SILENCE_SECONDS:
            return f"the worker {address} is silent"
    return None


def system_is_new(state: State, release: str, machine: dict[str, str]) -> bool:
    """Also if the verdict is from a kit that recorded less of the system."""
    verdict = state.verdicts.get(release)
    return bool(verdict and verdict.machine and not machine.items() <= verdict.machine.items())


def gate_is_due(state: State, release: str, machine: dict[str, str], is_admitted: bool, for_worker: bool) -> bool:
    """Whether the host runs the serving release's gate unasked. After a failure, only another update has it try again.

    A verified release is not admitted, to routers, if its warm-up has failed.
    """
    if state.stopped or state.pending or state.starting:
        return False
    return system_is_new(state, release, machine) or (state.has_passed(release) and (for_worker or not is_admitted))


def verification_is_due(state: State, last: Summary | None, machine: dict[str, str], now: datetime) -> bool:
    """`last` is the latest run of all checks."""
    if state.stopped or state.pending or not state.good:
        return False
    if last is None or any(last.ran_on.get(name) != value for name, value in machine.items()):
        return True
    return now - datetime.fromisoformat(last.at) > DUE_AFTER
