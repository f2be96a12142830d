"""Makes each step of a search a trial on the host."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import gevent
from pyinfra.api import Host

from host.contract.calls import Supervisor
from host.contract.replies import follow
from host.contract.state import Trial
from host.contract.wording import Say
from sparkwright import remote
from sparkwright.deploying import lease
from sparkwright.errors import Failure
from sparkwright.measure.locations import Server
from sparkwright.measure.workloads import Workload
from sparkwright.remote import status_text, tunnel
from sparkwright.reports.tune_text import described

from . import rounds, schedule, search, staging
from .candidates import Choices
from .progress import Progress
from .search import Changes, Result, Step, Unsuitable

WENT_DOWN = "The box went down during its trial, so it is not tried again."


class OutOfTime(Unsuitable):
    pass


@dataclass
class TrialRunner:
    host: Host
    choices: Choices
    workload: Workload
    incumbent: str
    progress: Progress
    save_progress: Callable[[], None]
    deadline: float
    say: Say
    steps: int = 0

    @property
    def supervisor(self) -> Supervisor:
        return remote.supervisor(self.host, server=self.choices.target.server)

    def begin(self) -> None:
        """Learns from the host whether the box went down under the run before this one."""
        for each in self.supervisor.status().activations:
            if each.by == self.progress.holder and each.outcome == "interrupted" and not each.reverting:
                self.progress.suspects.append(each.release)
        self.progress.holder = lease.holder()
        self.save_progress()

    def run(self, step: Step) -> Result:
        self.steps += 1
        if known := self.progress.recall(self.steps - 1, step):
            return known
        began = time.monotonic()
        if (seconds := schedule.seconds_for(step, self.progress.results, self.deadline - began)) is None:
            result = step.too_late()
        else:
            self.say(f"Trial of {step.name}{' again' * (step.role == 'repeat')}. {described(step.changes)}".strip())
            result = replace(self._try(step, began + seconds), seconds=round(time.monotonic() - began, 1))
        if self.steps == 1 and result.outcome != "measured":
            raise Failure(f"The incumbent could not be measured. {result.reason}")
        self.say(f"{step.name} was {result.outcome}. {result.reason}".strip())
        self.progress.results.append(result)
        self.save_progress()
        return result

    def place(self, changes: Changes, deadline: float) -> str:
        with gevent.Timeout(max(deadline - time.monotonic(), 0.001), False):
            return staging.place(self.choices.target, self.choices.settings(changes))
        raise OutOfTime

    def end(self) -> None:
        """Returns when the incumbent serves again."""
        if self.supervisor.status().activating:
            self.supervisor.dismiss_trials()
            if (ended := follow(self.supervisor.watch_activation, self.say)).outcome != "tried":
                raise Failure(status_text.failed_activation(ended, self.supervisor.status()))

    def _try(self, step: Step, deadline: float) -> Result:
        try:
            release = self.place(step.changes, deadline) if step.changes else self.incumbent
        except OutOfTime:
            return step.too_late()
        except Unsuitable as reason:
            return step.ended("skipped", str(reason))
        if release != self.incumbent and release in self.progress.suspects:
            result = step.ended("rejected", WENT_DOWN)
        elif (trial := self._start(release, deadline)) is None:
            self.end()
            result = step.too_late()
        elif trial.outcome == "passed":
            result = self._measure(step, release, deadline)
        elif trial.outcome == "refused":
            result = step.ended("skipped", f"It was refused before any start. {trial.failure}")
        else:
            result = step.ended("rejected", f"It did not start and pass the gate. {trial.failure}")
        return replace(result, release=release)

    def _start(self, release: str, deadline: float) -> Trial | None:
        seen = 0
        self.supervisor.request_trial(release_id=release, by=lease.holder())
        while time.monotonic() < deadline:
            news = self.supervisor.watch_trial(seen=seen)
            for line in news.lines:
                self.say(line)
            seen += len(news.lines)
            if news.result:
                return news.result
        return None

    def _measure(self, step: Step, release: str, deadline: float) -> Result:
        try:
            with tunnel.opened(self.host, past_the_door=True, only=self.choices.target.server) as api:
                server = Server.at(api.base_url, api.api_key, api.model)
                measured = rounds.measure(server, self.workload, self.choices.streams, deadline, self.say)
                result = search.judge(step, measured)
        except Failure:
            if self.supervisor.status().healthy:
                raise
            result = step.ended("rejected", "Its engine died after the gate.")
        self.supervisor.watch_trial(
            seen=0
        )  # raises if the connection or the lease was lost, which is not the trial's fault
        if result.outcome == "measured" and self.supervisor.status().release != release:
            return step.ended("rejected", "Its engine died under load.")  # and the incumbent answered in its place
        return result
