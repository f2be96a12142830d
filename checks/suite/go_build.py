"""The Go task's answer is right: it passes `go vet`, and our own tests under the race detector."""

from ..go import extract, judge
from ..outcome import Failed, quote
from ..probe import Probe


def run(probe: Probe) -> str:
    goroot = judge.toolchain()
    answer = probe.endpoint.go_answer
    files = extract.implementation(answer)
    fault: str | None = f"holds no Go function `New`: {quote(answer)}"
    if files:
        probe.doing = "compiling and testing the answer"
        verdict = judge.judge(files, goroot)
        probe.figures["lines"] = sum(file.count("\n") for file in files)
        probe.evidence |= {"files": files, "output": verdict.output}
        fault = verdict.fault
    if fault:
        raise Failed(
            f"the answer {fault}",
            expected="a cache that passes go vet and our tests with -race",
            cause="a sampled answer can be wrong on a healthy server; if most are, the weights or kernels are at fault",
            remedy="run this check a few more times; if it keeps failing, go back to the last release that passed",
        )
    return f"the answer passes go vet and our {len(judge.TEST_NAMES)} tests with -race"
