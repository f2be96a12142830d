"""Run untrusted code under bubblewrap: no network, none of the user's files, and limits on time and memory."""

import os
import subprocess
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

MEMORY_BYTES, FILE_BYTES, OUTPUT_BYTES = 2 << 30, 256 << 20, 1 << 20
PROCESSES, THREADS = 64, 512
SYSTEM = ("/usr", "/bin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache")
NOBODY = "65534"


@dataclass(frozen=True)
class Run:
    status: int
    output: str
    stopped_for: str | None  # the limit that it passed


def run(command: list[str], *, seconds: float, options: list[str]) -> Run:
    """`options` are bubblewrap's, for whatever more the command may see."""
    jail = ["bwrap", "--unshare-all", "--unshare-user", "--uid", NOBODY, "--gid", NOBODY, "--cap-drop", "ALL"]
    jail += ["--die-with-parent", "--new-session", "--clearenv", "--setenv", "PATH", "/usr/bin:/bin"]
    jail += [word for path in SYSTEM for word in ("--ro-bind-try", path, path)]
    jail += ["--dev", "/dev", "--size", str(FILE_BYTES), "--tmpfs", "/tmp", *options]
    jail += ["--remount-ro", "/dev", "--remount-ro", "/"]  # both are in memory, with no size of their own
    limits = ["prlimit", f"--nproc={THREADS}", f"--fsize={FILE_BYTES}", "--core=0"]
    deadline, stopped_for = time.monotonic() + seconds, None
    with tempfile.TemporaryFile() as output:
        with subprocess.Popen(
            [*jail, *limits, *command], stdin=subprocess.DEVNULL, stdout=output, stderr=output
        ) as process:
            while process.poll() is None and not stopped_for:
                time.sleep(0.03)
                stopped_for = _excess(process.pid, deadline, os.fstat(output.fileno()).st_size)
            process.kill()  # its PID namespace goes with it
        output.seek(0)
        return Run(process.returncode, output.read(OUTPUT_BYTES).decode(errors="replace"), stopped_for)


def _excess(pid: int, deadline: float, output_bytes: int) -> str | None:
    # Watched from outside: the race detector reserves terabytes, so an address-space limit cannot be used.
    sizes = _resident_sizes(pid)
    passed = {
        "memory": sum(sizes) > MEMORY_BYTES,
        "processes": len(sizes) > PROCESSES,
        "output": output_bytes > OUTPUT_BYTES,
        "time": time.monotonic() > deadline,
    }
    return next((limit for limit, over in passed.items() if over), None)


def _resident_sizes(root: int) -> list[int]:
    """In bytes, for each descendant of a process."""
    children = defaultdict(list)
    for stat in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):  # it has just ended
            fields = (stat / "stat").read_bytes().rpartition(b")")[2].split()
            children[int(fields[1])].append((int(stat.name), int(fields[21]) * os.sysconf("SC_PAGE_SIZE")))
    family = list(children[root])
    for pid, _ in family:
        family += children.pop(pid, [])
    return [size for _, size in family]
