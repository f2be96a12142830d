"""Fills a saved run with the samples that it lacks, and tries again while the server is away."""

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
from sparkwright.measure.journal import Unwritable
from sparkwright.measure.ladder import asking, run_file
from sparkwright.measure.ladder.tasks import TASKS
from sparkwright.measure.locations import Location, Server, say

MAX_TOKENS = 65_536  # the guard gives a thought at most half, and xhigh's budget is 32,768
PROMPT_ROOM = 2048
LONGEST_PAUSE = 60
DOES_NOT_THINK = (
    "No reasoning has come, even at effort {}. The model does not think, or the server has no reasoning parser. "
    "To measure only how often it is right, press Ctrl-C and add --efforts none."
)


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

    def path(self, location: Location) -> Path:
        return self.folder / (re.sub(r"[^\w.-]+", "-", location.name).strip("-.") + "-raw" * self.raw + ".jsonl")

    def missing(self, run: run_file.Run) -> deque[tuple[str, str]]:
        """Round by round, so that a run that is cut short is still balanced."""
        have = Counter((sample.task, sample.effort) for sample in run.samples)
        cells = [(task, effort) for task in self.tasks for effort in self.efforts]
        return deque(cell for number in range(self.samples) for cell in cells if have[cell] <= number)


class Sampler:
    def __init__(self, location: Location, wanted: Ladder) -> None:
        self.location, self.wanted = location, wanted
        self.begun = self.warned = False
        self.failing_since: float | None = None

    def run(self) -> run_file.Run:
        while True:
            try:
                return self.location.visit(self._sample_until_done)
            except Failure as failure:
                if not self.begun or isinstance(failure, BadInput | Unwritable):
                    raise
                self.failing_since = self.failing_since or time.monotonic()
                waited = time.monotonic() - self.failing_since
                if waited >= self.wanted.patience:
                    raise Failure(
                        f"{failure}\nGave up after {waited:.0f} s. The samples so far are in "
                        f"{self.wanted.path(self.location)}; run the same command to resume."
                    ) from None
                pause = min(max(waited, 1), LONGEST_PAUSE)
                say(self.location, f"{str(failure).splitlines()[0].rstrip('.')}; trying again in {pause:.0f} s")
                time.sleep(pause)

    def _sample_until_done(self, server: Server) -> run_file.Run:
        """Called for each new connection. The server is asked again what it is, as it may now have another model."""
        header = run_file.Header(name=self.location.name, started=now(), setup=self._setup(server))
        if not self.begun:
            self._try_efforts(server)
        with run_file.writing(self.wanted.path(self.location), header) as writer:
            missing = self.wanted.missing(writer.run)
            say(self.location, f"{writer.run.path} has {len(writer.run.samples)} samples; {len(missing)} to take")
            self.begun = True
            self._warn_if_it_does_not_think(writer.run)
            self._take(server, writer, missing)
            return writer.run

    def _setup(self, server: Server) -> run_file.Setup:
        identity, context = server.identity(), server.probe().context_length()
        room = max(context - PROMPT_ROOM, context // 2) if context else None
        max_tokens = self.wanted.max_tokens or min(MAX_TOKENS, room or MAX_TOKENS)
        if room and max_tokens > room:
            raise BadInput(f"--max-tokens {max_tokens} does not fit this server's context. Give at most {room}.")
        return run_file.Setup.model_validate(
            identity | {"raw": self.wanted.raw, "max_tokens": max_tokens, "tasks": self.wanted.digests}
        )

    def _try_efforts(self, server: Server) -> None:
        """An effort that the server rejects fails the run at once, since trying again would not help."""
        for effort in self.wanted.efforts:
            probe = server.probe()
            try:
                asking.ask(probe, "Hello.", effort, 4, self.wanted.raw, self.wanted.patience)
            except Failed as failure:
                if probe.rejected(probe.exchanges[-1]):
                    raise Failure(f"At effort {effort}: {failure.got}. Leave it out with --efforts.") from None
                raise

    def _warn_if_it_does_not_think(self, run: run_file.Run) -> None:
        """As soon as the highest effort has a sample. The pass rate may still be wanted, so the run goes on."""
        highest = self.wanted.efforts[-1]
        is_known = highest != "none" and any(each.effort == highest for each in run.samples)
        if is_known and not self.warned and not any(each.reasoning_tokens for each in run.samples):
            self.warned = True
            say(self.location, DOES_NOT_THINK.format(highest))

    def _take(self, server: Server, writer: run_file.Writer, missing: deque[tuple[str, str]]) -> None:
        total, lock = len(writer.run.samples) + len(missing), threading.Lock()

        def work(_: int) -> None:
            while True:
                with lock:
                    if not missing:
                        return
                    task, effort = missing.popleft()
                try:
                    sample = asking.take(server.probe(), writer.run.header.setup, task, effort, self.wanted.patience)
                    with lock:
                        writer.add(sample)
                        self.failing_since = None
                        result = f"{sample.outcome}, {sample.reasoning_tokens:,} reasoning tokens"
                        say(self.location, f"{len(writer.run.samples)}/{total} {task} at {effort}: {result}")
                        self._warn_if_it_does_not_think(writer.run)
                except Exception:
                    with lock:
                        missing.clear()  # requests under way may still succeed; the rest wait for the next connection
                    raise

        threads.each(work, range(self.wanted.jobs))
