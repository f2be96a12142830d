"""Fills a saved run with the samples that it lacks, and waits out a server that goes away."""

import re
import threading
import time
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from checks import threads
from checks.outcome import Failed
from sparkwright.errors import BadInput, Failure
from sparkwright.measure import now
from sparkwright.measure.ladder import asking, saved
from sparkwright.measure.ladder.tasks import TASKS
from sparkwright.measure.sources import Server, Source, say

MAX_TOKENS = 65_536  # the guard gives a thought at most half, and xhigh's budget is 32,768
PROMPT_ROOM = 2048
LONGEST_PAUSE = 60


@dataclass(frozen=True)
class Ladder:
    tasks: Sequence[str]
    efforts: Sequence[str]
    samples: int
    max_tokens: int | None
    raw: bool
    jobs: int
    patience: int
    folder: Path

    @property
    def digests(self) -> dict[str, str]:
        return {name: TASKS[name].digest for name in self.tasks}

    def path(self, source: Source) -> Path:
        return self.folder / (re.sub(r"[^\w.-]+", "-", source.name).strip("-.") + "-raw" * self.raw + ".jsonl")

    def missing(self, run: saved.Run) -> deque[tuple[str, str]]:
        """Round by round, so that a run that is cut short is still balanced."""
        have = Counter((sample.task, sample.effort) for sample in run.samples)
        cells = [(task, effort) for task in self.tasks for effort in self.efforts]
        return deque(cell for number in range(self.samples) for cell in cells if have[cell] <= number)


class Sampler:
    def __init__(self, source: Source, wanted: Ladder) -> None:
        self.source, self.wanted = source, wanted
        self.begun = False
        self.failing_since: float | None = None

    def run(self) -> saved.Run:
        while True:
            try:
                return self.source.visit(self._sitting)
            except Failure as failure:
                if not self.begun or isinstance(failure, BadInput | saved.Unwritable):
                    raise
                self.failing_since = self.failing_since or time.monotonic()
                waited = time.monotonic() - self.failing_since
                if waited >= self.wanted.patience:
                    raise Failure(
                        f"{failure}\nGave up after {waited:.0f} s. The samples so far are in "
                        f"{self.wanted.path(self.source)}; run the same command to resume."
                    ) from None
                pause = min(max(waited, 1), LONGEST_PAUSE)
                say(self.source, f"{str(failure).splitlines()[0].rstrip('.')}; trying again in {pause:.0f} s")
                time.sleep(pause)

    def _sitting(self, server: Server) -> saved.Run:
        """One connection's worth. Each looks at the server afresh, as it may have come back with another model."""
        header = saved.Header(name=self.source.name, started=now(), setup=self._setup(server))
        if not self.begun:
            self._try_efforts(server)
        with saved.journal(self.wanted.path(self.source), header) as journal:
            missing = self.wanted.missing(journal.run)
            say(self.source, f"{journal.run.path} has {len(journal.run.samples)} samples; {len(missing)} to take")
            self.begun = True
            self._take(server, journal, missing)
            return journal.run

    def _setup(self, server: Server) -> saved.Setup:
        identity, context = server.identity(), server.probe().context_length()
        room = max(context - PROMPT_ROOM, context // 2) if context else None
        max_tokens = self.wanted.max_tokens or min(MAX_TOKENS, room or MAX_TOKENS)
        if room and max_tokens > room:
            raise BadInput(f"--max-tokens {max_tokens} does not fit this server's context. Give at most {room}.")
        return saved.Setup.model_validate(
            identity | {"raw": self.wanted.raw, "max_tokens": max_tokens, "tasks": self.wanted.digests}
        )

    def _try_efforts(self, server: Server) -> None:
        """What can never work is found now, and not waited out."""
        for effort in self.wanted.efforts:
            probe = server.probe()
            try:
                asking.ask(probe, "Hello.", effort, 4, self.wanted.raw, self.wanted.patience)
            except Failed as failure:
                if probe.rejected(probe.exchanges[-1]):
                    raise Failure(f"At effort {effort}: {failure.got}. Leave it out with --efforts.") from None
                raise

    def _take(self, server: Server, journal: saved.Journal, missing: deque[tuple[str, str]]) -> None:
        total, lock = len(journal.run.samples) + len(missing), threading.Lock()

        def work(_: int) -> None:
            while True:
                with lock:
                    if not missing:
                        return
                    task, effort = missing.popleft()
                try:
                    sample = asking.take(server.probe(), journal.run.header.setup, task, effort, self.wanted.patience)
                    with lock:
                        journal.add(sample)
                        self.failing_since = None
                        result = f"{sample.outcome}, {sample.reasoning_tokens:,} reasoning tokens"
                        say(self.source, f"{len(journal.run.samples)}/{total} {task} at {effort}: {result}")
                except Exception:
                    with lock:
                        missing.clear()  # samples under way may still end well; the next sitting takes the rest
                    raise

        threads.each(work, range(self.wanted.jobs))
