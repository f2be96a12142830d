"""Compiles a release's kernels beside the running server, so that its start need not."""

import os
import re
import shutil
import subprocess
import time
from pathlib import Path

from host.contract import manifest, paths
from host.contract.errors import Problem
from host.contract.memory import GIB
from host.contract.wording import Say
from host.records.releases import Release
from host.system import machine, systemd

from . import crash
from .forecast import Build

UNIT = "sparkwright-compile.service"
COMPILERS = {"nvcc": "cuda-toolkit-13-0", "c++": "g++"}
JOB_BYTES = 8 * GIB  # one run of nvcc takes 3 to 8 GiB
LONGEST_BUILD = "2h"
# The lines of the engine's unit that say how it runs, rather than as whom and with what rights.
NOT_SANDBOX = re.compile(r"Type|Exec\w+|SyslogIdentifier|Timeout\w+|Restart|RestartSec|KillMode|RuntimeDirectory\w*")


def ahead_of_the_start(candidate: Release, builds: list[Build], say: Say) -> None:
    """What fails here, the engine tries again as it starts. Only a missing compiler is a refusal."""
    for compiler, package in COMPILERS.items():
        if builds and not shutil.which(compiler, path=candidate.process_environment()["PATH"]):
            raise Problem(f"The engine compiles its kernels with {compiler}, which is missing. Install {package}.")
    for build in builds:
        room = machine.total_and_available()[1] - candidate.memory.spare
        if jobs := jobs_for(room, os.cpu_count() or 1):
            _compile(candidate, build, jobs, room, say)
        else:
            say(f"Warning: too little memory is free to compile the {build.title} kernels now. The start will do it.")


def jobs_for(room: int, processors: int) -> int:
    return max(0, min(processors, room // JOB_BYTES))


def _compile(candidate: Release, build: Build, jobs: int, room: int, say: Say) -> None:
    """With FlashInfer's own command, so that the engine finds nothing left to do."""
    ninja = ["flock", build.mutex, "ninja", "-C", str(Path(build.file).parent), "-f", build.file, f"-j{jobs}"]
    limits = [f"MemoryMax={room}", "MemorySwapMax=0", "Nice=10", f"RuntimeMaxSec={LONGEST_BUILD}"]
    in_unit = [*systemd.transient(UNIT, [*_sandbox(candidate), *limits]), "--pipe"]
    command = [*in_unit, paths.PYTHON, "-I", str(paths.PROGRAM), "run-in", candidate.server.name, candidate.id, *ninja]
    subprocess.run(["systemctl", "stop", UNIT], capture_output=True)  # a supervisor that was killed leaves it running
    began, log = time.monotonic(), []
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
    ) as process:
        for line in process.stdout or ():
            log.append(candidate.redact(line.rstrip()))
            if done := re.match(r"\[(\d+)/(\d+)\]", line):
                seconds = time.monotonic() - began
                say(f"Compiling the {build.title} kernels, {jobs} at a time: {done[1]} of {done[2]} ({seconds:.0f} s)")
    if process.returncode:
        causes = "".join(f"\n  {line}" for line in crash.telling_lines(log))
        say(f"Warning: the {build.title} kernels did not compile. The start will try again.{causes}")


def _sandbox(candidate: Release) -> list[str]:
    service = (candidate.folder / manifest.UNIT).read_text().partition("[Service]")[2].partition("[Install]")[0]
    lines = (line for line in service.splitlines() if line and not line.startswith("#"))
    return [line for line in lines if not NOT_SANDBOX.fullmatch(line.partition("=")[0])]
