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

from host.contract import tasks, wire
from host.contract.errors import Problem
from host.contract.servers import MAIN, Server
from host.records import keys, releases, state, store
from host.records.releases import Release
from host.system import systemd

RUNNING = "engine.json"  # exists from the end of `start.before` until the engine has stopped
SERVED = "served.json"  # its manifest, since the one on the disk may be damaged while it runs
CGROUPS = Path("/sys/fs/cgroup/system.slice")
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
    server: Server = MAIN


def running(server: Server) -> Running | None:
    return store.read(server.run / RUNNING, Running)


def still_runs(start: Running) -> bool:
    return running(start.server) == start


def served(start: Running) -> Release:
    """An engine that an earlier supervisor started has no copy."""
    return store.read(start.server.run / SERVED, Release) or releases.as_stored(start.server, start.release)


def serving(server: Server) -> Release | None:
    return served(now) if (now := running(server)) else None


def announce(start: Running, release: Release) -> None:
    """Records what the engine serves from now on. The guard reads the checks' budgets through the link."""
    releases.make_current(release)
    store.write(release.server.run / SERVED, release, mode=0o600)  # its environment may hold secrets
    store.write(release.server.run / RUNNING, start)


def offer(release: Release) -> None:
    """From now on, the guard gives people this release's budgets and limits."""
    store.link(release.server.offered, release.folder)


def offered(start: Running) -> str:
    link = start.server.offered
    return link.readlink().name if link.is_symlink() else start.release


def reusable_as(server: Server) -> str | None:
    """The engine id of the releases that the running engine could take up. None unless it is sound."""
    now = running(server)
    if now is None or not releases.intact(server, now.started_from):
        return None
    started_from = releases.load(server, now.started_from)
    is_sound = state.load(server).has_passed(offered(now)) and served(now).url == started_from.url
    return started_from.engine if is_sound else None


def can_serve(release: Release) -> bool:
    return reusable_as(release.server) == release.engine and releases.intact(release.server, release.id)


def take_up(release: Release) -> None:
    if now := running(release.server):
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


def generates(release: Release) -> bool:
    """Asks for one token, vector or score."""
    route, body = tasks.PROBES[release.task]
    return request(release, route, release.stall_timeout, {"model": release.model, **body})[0] == 200


def refuses(release: Release, key: str) -> bool:
    """/health needs no key, so it cannot tell."""
    return request(release, "/ready", timeout=10, key=key)[0] == 401


def start(server: Server) -> None:
    systemd.forget_failures(server.unit)
    try:
        systemd.systemctl("start", server.unit)
    except Problem as problem:
        raise Problem("The engine was not allowed to start.") from problem


def stop(server: Server) -> None:
    """Ends each running reply with an error, and then the whole cgroup."""
    systemd.systemctl("stop", server.unit)


def kill(server: Server) -> None:
    """Starts no process, so that it works on a box that is out of memory."""
    for pid in _processes(server):
        with suppress(ProcessLookupError):
            os.kill(int(pid), signal.SIGKILL)


def await_ready(release: Release, this_start: Running | None, meanwhile: Callable[[], object] = bool) -> None:
    """Time in which a compiler makes progress does not count: a cold start can compile for 40 minutes."""
    waited, work, then = 0.0, _compilers_work(release.server), time.monotonic()
    while not healthy(release):
        if this_start is None or not still_runs(this_start):
            raise Problem("The engine crashed while starting.", "crash")
        if waited > release.start_timeout:
            raise Problem(f"The engine was not ready after {release.start_timeout} s (spark_start_timeout).")
        meanwhile()
        time.sleep(POLL_SECONDS)
        work_now, now = _compilers_work(release.server), time.monotonic()
        if work_now == work:
            waited += now - then
        work, then = work_now, now


def _compilers_work(server: Server) -> dict[str, list[str]]:
    """The processor time of each compiler in the engine's cgroup."""
    work = {}
    for pid in _processes(server):
        with suppress(OSError):  # it has just ended
            name, _, figures = Path(f"/proc/{pid}/stat").read_text().partition("(")[2].rpartition(")")
            if name in COMPILERS:
                work[pid] = figures.split()[11:13]
    return work


def _processes(server: Server) -> list[str]:
    with suppress(OSError):
        return (CGROUPS / server.unit / "cgroup.procs").read_text().split()
    return []
