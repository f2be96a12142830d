"""Run checks side by side, in the order that their needs allow, and say what is going on meanwhile."""

import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import Future, wait
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path

from . import EVERY_NAME, report, threads
from .outcome import Failed, Result, Skipped, Unusable, quote
from .probe import Endpoint, Probe

PROGRESS_SECONDS = 15.0
FIRST, LAST = "health", ("drafts", "speed", "vectors")  # each runs alone
BROKEN = "the check itself broke"
NEEDS = {"go_build": "go_task"}


class Runner:
    def __init__(self, endpoint: Endpoint, save_dir: Path | None, skipped: Sequence[str] = ()) -> None:
        self.endpoint, self.save_dir, self.skipped = endpoint, save_dir, skipped
        self.probes: dict[str, Probe] = {}
        self.obstacle: str | None = None

    @cached_property
    def _spare_dir(self) -> Path:
        return Path(tempfile.mkdtemp(prefix="sparkwright-checks-"))

    def warm_up(self) -> Result:
        [result] = self._together(["warm_up"])
        if result.status != "pass":
            self.obstacle = f"the warm-up failed: {result.detail}"
        return result

    def run(self, names: Sequence[str]) -> list[Result]:
        wanted = {*names, *(NEEDS[name] for name in names if name in NEEDS)}
        names = [name for name in EVERY_NAME if name in wanted]
        results = self._together([name for name in names if name == FIRST])
        results += self._together([name for name in names if name not in (FIRST, *LAST)])
        return results + [result for name in names if name in LAST for result in self._together([name])]

    def _together(self, names: list[str]) -> list[Result]:
        if self.obstacle:
            return [Result(name, "skip", f"not tried, because {self.obstacle}") for name in names]
        began = time.monotonic()
        self.probes |= {name: Probe(self.endpoint) for name in names}
        if running := [name for name in names if name not in self.skipped]:
            _say(f"running {', '.join(running)}")
        futures: dict[str, Future[Result]] = {}
        for name in names:
            futures[name] = threads.start(partial(self._one, name, futures.get(NEEDS.get(name, ""))))
        while pending := wait(futures.values(), PROGRESS_SECONDS).not_done:
            busy = [self._activity(name) for name, future in futures.items() if future in pending]
            _say(f"after {time.monotonic() - began:.0f} s, still running: {', '.join(busy)}")
        return [future.result() for future in futures.values()]

    def _activity(self, name: str) -> str:
        doing = self.probes[name].doing
        return f"{name} ({doing})" if doing else name

    def _one(self, name: str, needed: Future[Result] | None) -> Result:
        if name in self.skipped:
            return Result(name, "skip", f"left out by --skip or spark_skip_checks; `--only {name}` runs it")
        probe = self.probes[name]
        if needed:
            probe.doing = f"waiting for {NEEDS[name]}"
            if (status := needed.result().status) != "pass":
                ending = "failed" if status == "fail" else "was skipped"
                return Result(name, "skip", f"not tried, because {NEEDS[name]} {ending}")
        began = time.monotonic()
        try:
            result = Result(name, "pass", import_module(f".suite.{name}", __package__).run(probe))
        except Skipped as reason:
            result = Result(name, "skip", str(reason))
        except Failed as fault:
            result = Result(name, "fail", fault.got, expected=fault.expected, cause=fault.cause, remedy=fault.remedy)
            if name == FIRST and isinstance(fault, Unusable):
                self.obstacle = f"{FIRST} failed"
        except Exception as error:  # the other checks' results, and the report, must survive it
            result = Result(name, "fail", f"{BROKEN}: {quote(repr(error))}", expected="a verdict")
            result.cause, result.remedy = "a fault of this machine or of the check", "run it again"
        result.seconds, result.figures, result.tries = round(time.monotonic() - began, 2), probe.figures, probe.tries
        if self.save_dir or (result.status == "fail" and any(exchange.status for exchange in probe.exchanges)):
            result.saved = report.save_exchanges(self.save_dir or self._spare_dir, name, probe)
        _say(f"{name}: {result.status} after {result.seconds:.1f} s")
        return result


def _say(line: str) -> None:
    sys.stderr.write(line + "\n")  # one write, so that threads' lines do not mix
    sys.stderr.flush()
