"""The running server: talking to it, waiting for it, and killing it."""

import http.client
import os
import signal
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from host.contract import paths, wire
from host.contract.errors import Problem
from host.records import keys, releases, state, store
from host.records.releases import Release
from host.system import systemd

RUNNING = paths.RUN / "engine.json"  # exists from the end of `start.before` until the engine has stopped
SERVED = paths.RUN / "served.json"  # its manifest, since the one on the disk may be damaged while it runs
PROCESSES = Path("/sys/fs/cgroup/system.slice") / paths.ENGINE_UNIT / "cgroup.procs"
COMPILERS = {"nvcc", "cicc", "ptxas", "cudafe++", "cc1", "cc1plus"}
POLL_SECONDS = 0.25
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass(frozen=True)
class Running:
    """One start of the engine."""

    release: str
    invocation: str  # systemd's id for this start
    started_from: str  # it may since have taken up another release's budgets and checks
    node: str | None = None
    joined: str | None = None  # on a cluster's worker, the head's invocation


def running() -> Running | None:
    return store.read(RUNNING, Running)


def served(start: Running) -> Release:
    """An engine that an earlier supervisor started has no copy."""
    return store.read(SERVED, Release) or releases.load(start.release)


def announce(start: Running, release: Release) -> None:
    """Records what the engine serves from now on. The guard reads its budgets through the link."""
    releases.make_current(release)
    store.write(SERVED, release, mode=0o600)  # its environment may hold secrets
    store.write(RUNNING, start)


def can_serve(release: Release) -> bool:
    """Whether the running engine is sound, and is the one that this release would start."""
    now = running()
    if now is None or not (releases.intact(now.started_from) and releases.intact(release.id)):
        return False
    return state.load().has_passed(now.release) and releases.load(now.started_from).engine == release.engine


def take_up(release: Release) -> None:
    if now := running():
        announce(replace(now, release=release.id), release)
    else:
        releases.make_current(release)


def request(
    release: Release, route: str, timeout: float, body: object = None, key: str | None = None
) -> tuple[int | None, str]:
    """The status and text of the reply; no status if there was none."""
    key = keys.of_checks(release) if key is None else key
    headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
    data = None if body is None else wire.dump(body).encode()
    try:
        with _direct.open(urllib.request.Request(release.url + route, data, headers), timeout=timeout) as reply:
            return reply.status, reply.read().decode(errors="replace")
    except urllib.error.HTTPError as error:
        return error.code, ""
    except (OSError, ValueError, http.client.HTTPException):
        return None, ""


def healthy(release: Release) -> bool:
    return request(release, "/health", timeout=10)[0] == 200


def refuses(release: Release, key: str) -> bool:
    """/health needs no key, so it cannot tell."""
    return request(release, "/ready", timeout=10, key=key)[0] == 401


def start() -> None:
    systemd.forget_failures(paths.ENGINE_UNIT)
    try:
        systemd.systemctl("start", paths.ENGINE_UNIT)
    except Problem as problem:
        raise Problem("The engine was not allowed to start.") from problem


def stop() -> None:
    """Lets running requests finish, then ends the whole cgroup."""
    systemd.systemctl("stop", paths.ENGINE_UNIT)


def kill() -> None:
    """Starts no process, so that it works on a box that is out of memory."""
    with suppress(FileNotFoundError):
        for pid in PROCESSES.read_text().split():
            with suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)


def await_ready(release: Release, this_start: Running | None, meanwhile: Callable[[], object] = bool) -> None:
    """Time in which a compiler makes progress does not count: a cold start can compile for 40 minutes."""
    waited, work, then = 0.0, _compilers_work(), time.monotonic()
    while not healthy(release):
        if this_start is None or running() != this_start:
            raise Problem("The engine crashed while starting.", "crash")
        if waited > release.start_timeout:
            raise Problem(f"The engine was not ready after {release.start_timeout} s (spark_start_timeout).")
        meanwhile()
        time.sleep(POLL_SECONDS)
        work_now, now = _compilers_work(), time.monotonic()
        if work_now == work:
            waited += now - then
        work, then = work_now, now


def _compilers_work() -> dict[str, list[str]]:
    """The processor time of each compiler in the engine's cgroup."""
    work = {}
    with suppress(OSError):
        for pid in PROCESSES.read_text().split():
            with suppress(OSError):  # it has just ended
                name, _, figures = Path(f"/proc/{pid}/stat").read_text().partition("(")[2].rpartition(")")
                if name in COMPILERS:
                    work[pid] = figures.split()[11:13]
    return work
