"""A restart, as a polling client and the controller's memory see it."""

import json
import re
import shlex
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
BY_HAND_PORT = 8001


class Client:
    def __init__(self, box: Any, port: int = 8000) -> None:
        self._url = f"http://127.0.0.1:{box.guest.forward(port)}/v1/completions"
        self._headers = {"x-api-key": box.sh(f"cat {paths.KEYS}")}

    def is_answered(self) -> bool:
        with suppress(requests.RequestException):
            return requests.post(
                self._url, json={"prompt": "Hi", "max_tokens": 1}, headers=self._headers, timeout=600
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


def going_back(box: Any, times: int) -> list[float]:
    """To and fro between the last two good releases."""

    def roll_back() -> None:
        box.sparkwright("rollback", box.status()["good_releases"][1]).exits(0, "Starting release")

    client = Client(box)
    return [client.downtime(roll_back) for _ in range(times)]


def by_hand(box: Any, times: int) -> list[float]:
    """The same command line and environment, with nothing of the kit around it: no door, and no firewall."""
    box.sh(f"systemctl stop {MAIN.unit}; nft delete table inet sparkwright")
    arguments = json.loads(box.sh(f"cat {MAIN.current}/manifest.json"))["arguments"]
    vllm = shlex.join(["vllm", "serve", *arguments, "--host", "0.0.0.0", "--port", str(BY_HAND_PORT)])
    unit = f"--unit by-hand --uid {paths.USER} --working-directory {MAIN.current} --property KillMode=mixed"
    box.sh(f"systemd-run {unit} {remote.SUPERVISOR} run-in {MAIN.name} {box.status()['release']} {vllm}")
    client = Client(box, BY_HAND_PORT)
    downtimes = [client.downtime(lambda: box.sh("systemctl restart by-hand")) for _ in range(times)]
    box.sh("systemctl stop by-hand")
    return downtimes
