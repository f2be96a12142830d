"""An upgrade, as a polling client and the controller's memory see it."""

import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import requests

from host.contract import paths
from host.contract.servers import MAIN
from sparkwright import remote
from tests.support.box import until

POLL_SECONDS = 0.2


class Client:
    def __init__(self, box: Any) -> None:
        self._url = f"http://127.0.0.1:{box.guest.forward(8000)}/v1/completions"
        self._headers = {"x-api-key": box.sh(f"cat {paths.KEYS}")}

    def is_answered(self) -> bool:
        with suppress(requests.RequestException):
            return requests.post(
                self._url, json={"prompt": "Hi", "max_tokens": 1}, headers=self._headers, timeout=60
            ).ok
        return False

    def downtime(self, work: Callable[[], object]) -> float:
        """The longest time with no answer, from before the work until there is one after it."""
        until(self.is_answered)
        answers = [time.monotonic()]
        with ThreadPoolExecutor(1) as pool:
            working, ended = pool.submit(work), False
            while not ended:
                time.sleep(POLL_SECONDS)
                was_done = working.done()
                if was_done:
                    working.result()
                if self.is_answered():
                    answers.append(time.monotonic())
                    ended = was_done
        return max(later - earlier for earlier, later in pairwise(answers))


def peak_mib(run: Any) -> float:
    """Of a deploy that restarts the engine."""
    peak = 0
    while run.process.poll() is None:
        peak = max(
            [peak, *map(int, re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{run.process.pid}/status").read_text()))]
        )
        time.sleep(POLL_SECONDS)
    run.exits(0, "Starting release")
    return peak / 1024


def by_hand(box: Any, client: Client, times: int) -> list[float]:
    """The same command line and environment, with nothing of the kit around it."""
    box.sh(f"systemctl stop {MAIN.unit}")
    box.sh(f"systemd-run --unit by-hand --uid {paths.USER} --property KillMode=mixed {remote.SUPERVISOR} serve")
    return [client.downtime(lambda: box.sh("systemctl restart by-hand")) for _ in range(times)]
