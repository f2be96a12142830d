"""The Go task's answer is right: it passes `go vet`, and our own tests under the race detector."""

from functools import cache
from pathlib import Path

from ..go import extract, judge
from ..outcome import Unlucky
from ..probe import Probe
from . import go_task

TRIES = 3


def run(probe: Probe) -> str:
    goroot = judge.toolchain()
    unjudged = [probe.endpoint.go_answer]
    fault_in = cache(lambda answer: _fault(probe, answer, goroot))

    def attempt() -> None:
        if fault := fault_in(unjudged.pop() if unjudged else go_task.ask(probe).content):
            raise Unlucky(
                f"the answer {fault}",
                expected=f"a cache that passes go vet and our tests with -race, in one of {TRIES} answers",
                cause="a sampled answer can be wrong on a healthy server; if most are, weights or kernels are at fault",
                remedy="run this check again; if it keeps failing, go back to the last release that passed",
            )

    probe.with_tries(attempt, TRIES)
    return f"the answer passes go vet and our {len(judge.TEST_NAMES)} tests with -race"


def _fault(probe: Probe, answer: str, goroot: Path) -> str | None:
    files = extract.implementation(answer)
    probe.doing = "compiling and testing the answer"
    verdict = judge.judge(files, goroot)
    probe.figures["lines"] = sum(file.count("\n") for file in files)
    probe.evidence |= {"files": files, "output": verdict.output}
    return verdict.fault
