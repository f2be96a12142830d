"""Times servers side by side on a machine whose speed wanders from one second to the next."""

import os
import signal
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

TURN_SECONDS = 0.03


def seconds_taken(work: Callable[[Any], object], servers: Sequence[Any]) -> list[float]:
    """Each server has the whole machine for short turns, while the others are stopped. Only its own turns count."""
    taken = [0.0] * len(servers)
    jobs: dict[int, Future[object]] = {}
    with ThreadPoolExecutor(len(servers)) as pool:
        try:
            for server in servers:
                os.killpg(server.pid, signal.SIGSTOP)
            while unfinished := [at for at in range(len(servers)) if at not in jobs or not jobs[at].done()]:
                for at in unfinished:
                    start = time.perf_counter()
                    os.killpg(servers[at].pid, signal.SIGCONT)
                    if at not in jobs:
                        jobs[at] = pool.submit(work, servers[at])
                    wait([jobs[at]], TURN_SECONDS)
                    os.killpg(servers[at].pid, signal.SIGSTOP)
                    taken[at] += time.perf_counter() - start
        finally:
            for server in servers:
                os.killpg(server.pid, signal.SIGCONT)
    for job in jobs.values():
        job.result()
    return taken
