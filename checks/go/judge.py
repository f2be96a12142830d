"""Vet an implementation, then run our tests on it under the race detector."""

import atexit
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ..outcome import Skipped, quote
from . import sandbox

OUR_TESTS = Path(__file__).with_name("cache_test.go").read_text(encoding="utf-8")
TEST_NAMES = re.findall(r"^func (Test\w+)", OUR_TESTS, re.MULTILINE)
OLDEST_GO = (1, 22)
BUILD_SECONDS, TEST_SECONDS = 600, 60


@dataclass(frozen=True)
class Verdict:
    fault: str | None
    output: str


def toolchain() -> Path:
    """Go's root folder, if this machine can build and run an answer safely."""
    packages = {"go": "golang-go", "gcc": "gcc and libc6-dev", "bwrap": "bubblewrap"}
    if missing := [f"{program} (from {package})" for program, package in packages.items() if not shutil.which(program)]:
        raise Skipped(f"this machine lacks {', '.join(missing)}, and a model's code is never run outside a sandbox")
    said = subprocess.run(["go", "env", "GOVERSION", "GOROOT"], capture_output=True, text=True, cwd="/")
    found = re.match(r"go(\d+)\.(\d+).*\n(.+)", said.stdout)
    if not found or (int(found[1]), int(found[2])) < OLDEST_GO:
        raise Skipped(f"the task is for Go 1.22 or later, and `go env` says {quote(said.stdout + said.stderr)}")
    trial = sandbox.run(["true"], seconds=30, options=[])
    if trial.status:
        raise Skipped(f"bubblewrap cannot make a sandbox here (are user namespaces allowed?): {quote(trial.output)}")
    return Path(found[3]).resolve()


def judge(files: list[str], goroot: Path, test_seconds: float = TEST_SECONDS) -> Verdict:
    if any(re.search(r'^\s*(import\s*\(?\s*)?["`]C["`]', file, re.MULTILINE) for file in files):
        return Verdict("imports C, where only the standard library is allowed", "")
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        (work / "go.mod").write_text("module answer/cache\n\ngo 1.22\n")
        for number, file in enumerate(files):
            (work / f"cache{number or ''}.go").write_text(file, encoding="utf-8", errors="replace")
        # With -race throughout, so that the standard library is compiled only once.
        for step, fault in (("build", "does not compile"), ("vet", "fails go vet")):
            if (run := _go([step, "-race", "."], work, goroot)).status:
                return _build_failure(fault, run)
        (work / "cache_test.go").write_text(OUR_TESTS, encoding="utf-8")
        if (run := _go(["test", "-race", "-vet=off", "-c", "-o", "tests"], work, goroot)).status:
            return _build_failure("does not have the API that was asked for", run)
        # Only now does the answer's code run, and it sees neither Go's build cache nor anything writable on disk.
        options = ["--ro-bind", str(work / "tests"), "/tests", "--setenv", "GORACE", "atexit_sleep_ms=0"]
        run = sandbox.run(["/tests", "-test.v"], seconds=test_seconds, options=options)
    return Verdict(_test_fault(run, test_seconds), run.output)


def _go(arguments: list[str], work: Path, goroot: Path) -> sandbox.Run:
    environment = {"GOROOT": str(goroot), "GOCACHE": "/cache", "HOME": "/tmp", "GOTOOLCHAIN": "local", "GOPROXY": "off"}
    environment |= {"CGO_ENABLED": "1", "CC": "gcc", "GOMAXPROCS": "4"}
    options = ["--ro-bind", str(goroot), str(goroot), "--bind", _build_cache(), "/cache"]
    options += ["--bind", str(work), "/work", "--chdir", "/work"]
    options += [word for name, value in environment.items() for word in ("--setenv", name, value)]
    binary = (goroot / "bin/go").resolve()
    options += [] if binary.is_relative_to(goroot) else ["--ro-bind", str(binary), str(binary)]
    return sandbox.run([str(binary), *arguments], seconds=BUILD_SECONDS, options=options)


@cache
def _build_cache() -> str:
    folder = tempfile.mkdtemp(prefix="go-build-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def _build_failure(fault: str, run: sandbox.Run) -> Verdict:
    if run.stopped_for:
        return Verdict(f"passed the sandbox's limit on {run.stopped_for} while it was compiled", run.output)
    messages = re.findall(r"^(?:vet: )?(?:\./)?(cache\w*\.go:\d+.*)", run.output, re.MULTILINE)
    if not messages and "answer/cache" not in run.output:
        raise Skipped(f"Go cannot build with -race on this machine: {quote(run.output)}")
    return Verdict(f"{fault}: {quote(messages[0] if messages else run.output)}", run.output)


def _test_fault(run: sandbox.Run, test_seconds: float) -> str | None:
    started = re.findall(r"^=== RUN +(\w+)", run.output, re.MULTILINE)
    during = f" in {started[-1]}" if started else ""
    if run.stopped_for == "time" or "all goroutines are asleep" in run.output:
        return f"never returns{during} (it had {test_seconds:g} s)"
    if run.stopped_for:
        return f"passed the sandbox's limit on {run.stopped_for}{during}"
    if "WARNING: DATA RACE" in run.output:
        return "has a data race"
    if crash := re.search(r"^(panic|fatal error): .*", run.output, re.MULTILINE):
        return f"crashes{during}: {quote(crash[0])}"
    if not started and "ThreadSanitizer" in run.output:
        raise Skipped(f"the race detector does not run on this kernel: {quote(run.output)}")
    # By name, as an answer that exits early with status 0 has passed nothing.
    if unmet := [name for name in TEST_NAMES if f"--- PASS: {name} " not in run.output]:
        reason = re.search(r"cache_test\.go:\d+: (.*)", run.output)
        return f"fails {', '.join(unmet)}" + (f": {quote(reason[1])}" if reason else "")
    return f"ends with status {run.status}" if run.status else None
