"""The running server: talking to it, waiting for it, and killing it."""

import http.client
import json
import os
import signal
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import paths, state, store, systemd
from .errors import Problem
from .release import Release, intact, load

RUNNING = paths.RUN / "engine.json"  # exists from the end of the start guard until the engine has stopped
PROCESSES = Path("/sys/fs/cgroup/system.slice") / paths.ENGINE_UNIT / "cgroup.procs"
COMPILERS = {"nvcc", "cicc", "ptxas", "cudafe++", "cc1", "cc1plus"}
POLL_SECONDS = 0.25
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def record() -> dict[str, Any]:
    return store.read(RUNNING) or {}


def running() -> tuple[str, str] | None:
    """The release's id, and systemd's id for this start of it."""
    return (now["release"], now["invocation"]) if (now := record()) else None


def started_from() -> str | None:
    """The release whose folder the process runs in. It may since have taken up another's budgets and checks."""
    return record().get("started_from")


def can_serve(release: Release) -> bool:
    """Whether the running engine is sound, and is the one that this release would start."""
    if not (now := record()) or not intact(now["started_from"]):
        return False
    verdict = state.load().verdicts.get(now["release"])
    return bool(verdict and verdict.passed) and load(now["started_from"]).engine == release.engine


def take_up(release: Release) -> None:
    """The guard reads its budgets through the link."""
    store.link(paths.CURRENT, release.folder)
    if now := record():
        store.write(RUNNING, now | {"release": release.id})


def request(release: Release, route: str, timeout: float, body: object = None) -> tuple[int | None, str]:
    """The status and text of the reply; no status if there was none."""
    headers = {"Authorization": f"Bearer {first_key()}", "Content-Type": "application/json"}
    data = None if body is None else json.dumps(body).encode()
    try:
        with _direct.open(urllib.request.Request(release.url + route, data, headers), timeout=timeout) as reply:
            return reply.status, reply.read().decode(errors="replace")
    except urllib.error.HTTPError as error:
        return error.code, ""
    except (OSError, ValueError, http.client.HTTPException):
        return None, ""


def healthy(release: Release) -> bool:
    return request(release, "/health", timeout=10)[0] == 200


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


def await_ready(release: Release, this_start: tuple[str, str] | None, meanwhile: Callable[[], object] = bool) -> None:
    """Time in which a compiler makes progress does not count: a cold start can compile for 40 minutes."""
    waited, work, then = 0.0, _compilers_work(), time.monotonic()
    while not healthy(release):
        if this_start is None or running() != this_start:
            raise Problem("The engine crashed while starting.")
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


def first_key() -> str:
    lines = paths.KEYS.read_text("utf-8-sig", "replace").splitlines() if paths.KEYS.exists() else []
    return next((words[0] for words in map(str.split, lines) if words and not words[0].startswith("#")), "")
