"""Random faults, one after another on one host, under a polling client.

SOAK_SEED draws another sequence, and SOAK_MINUTES ends it early.
"""

import os
import random
import re
import threading
import time
import traceback
from collections import Counter
from contextlib import contextmanager, suppress
from itertools import count, takewhile

import pytest
import requests

from host.contract import paths
from host.contract.servers import MAIN
from rehearsal import scene
from rehearsal.cache import CACHE
from tests.support.box import until
from tests.support.mishaps import ROUND

pytestmark = pytest.mark.faults
SEED = int(os.environ.get("SOAK_SEED", "14"))
MINUTES = float(os.environ.get("SOAK_MINUTES", "inf"))
HOLD_SECONDS = 60  # longer than a start, and short for a server that stays down
TALLY = CACHE / "soak.txt"
REMEDY = re.compile(r"Run `sparkwright (\w+)`|`sparkwright (deploy)` verifies it")


class Client:
    def __init__(self, box):
        self._guest, self._key = box.guest, box.sh(f"cat {paths.KEYS}")
        self._boot = self._port = None
        self._numbers, self._forwarding = count(), threading.Lock()
        self.replies, self.fault = Counter(), "no fault"

    def ask(self):
        body = {"messages": [{"role": "user", "content": f"Hello {next(self._numbers)}"}], "thinking_token_budget": 2}
        door, options = set(), {"headers": {"x-api-key": self._key}, "timeout": 5 * HOLD_SECONDS}
        try:
            url, door = f"http://127.0.0.1:{self._forwarded_port()}/v1/chat/completions", self._door_processes()
            reply = requests.post(url, json=body | {"max_tokens": 200}, **options)
        except OSError as error:
            time.sleep(1)  # for killed processes to go
            if door & self._door_processes():
                return f"BROKEN after {self.fault}: {error!r:.200}"
            return "the host or its door was down"
        if not reply.ok:
            return f"HTTP {reply.status_code} after {self.fault}: {reply.text[:200]}"
        return "answered" if reply.json()["choices"][0]["message"]["content"] == scene.ANSWER else "WRONG"

    @contextmanager
    def polling(self):
        def poll():
            while not done.wait(2):
                self.replies[self.ask()] += 1

        done = threading.Event()
        (thread := threading.Thread(target=poll)).start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def _door_processes(self):
        """None until HAProxy has a worker, and so listens."""
        with suppress(OSError, StopIteration):
            found = (next(self._guest.cgroup.rglob(paths.DOOR_UNIT)) / "cgroup.procs").read_text().split()
            return set(found if len(found) > 1 else [])
        return set()

    def _forwarded_port(self):
        with self._forwarding:
            if self._boot != self._guest.pid or not self._port:
                self._boot, self._port = self._guest.pid, self._guest.forward(8000)
            if not self._port:
                raise ConnectionError("the host is down")
            return self._port


def has_settled(box):
    """Whether the host has done all that it will do by itself."""
    try:
        status = box.status()
    except (AssertionError, ValueError):
        return True  # its supervisor is damaged
    if status["healthy"]:
        return not status["activating"] and not box.sh(f"""grep -s '"starting": {{' {MAIN.state} || true""")
    return REMEDY.search(status["down_because"])


def recover(box, client):
    """How the host came to answer, verified: by itself, or by the one command that `status` named."""
    until(lambda: has_settled(box), 400, every=1)
    status = box.sparkwright("status")
    page = status.exits(status.process.wait())
    answers = client.ask() == "answered"
    if "supervisor on this host is damaged" not in page:
        is_down = re.search("NOT SERVING|Nothing is serving", page.splitlines()[0])
        assert answers != bool(is_down or "The door stays shut" in page), page
    if status.process.returncode == 0:
        return "by itself"
    named = REMEDY.search(page)
    assert named, page
    remedy = named[named.lastindex]
    box.sparkwright(remedy).exits(0)
    box.sparkwright("status").exits(0)
    assert client.ask() == "answered"
    return f"{'answered by itself; verified' if answers else 'down until'} `{remedy}`"


def test_after_each_fault_the_host_answers_by_itself_or_names_a_remedy_that_works(module_box):
    box, chance = module_box, random.Random(SEED)
    box.settings |= {"spark_bind": "0.0.0.0", "spark_gate": "health,go_task"}
    box.settings |= {"spark_stall_timeout": 300, "spark_max_num_seqs": 2, "spark_hold_seconds": HOLD_SECONDS}
    box.deploy().exits(0)
    box.sparkwright("verify", "--only", "health").exits(0)
    faults = list(Counter(ROUND).elements())
    chance.shuffle(faults)
    client, outcomes, end = Client(box), Counter(), time.monotonic() + 60 * MINUTES
    with client.polling():
        for fault in takewhile(lambda _: time.monotonic() < end, faults):
            client.fault = fault.__name__
            try:
                fault(box, chance)
                outcome = recover(box, client)
            except AssertionError:  # a run is long, so it goes on to find the rest
                outcome = "FAILED"
                print(traceback.format_exc(), box.recent_log())
                box.deploy().exits(0)
            print(fault.__name__, outcome, flush=True)
            outcomes[fault.__name__, outcome] += 1

    lines = [f"{times:3}  {fault}: {outcome}" for (fault, outcome), times in sorted(outcomes.items())]
    replies = [f"{times:3}  {reply}" for reply, times in sorted(client.replies.items())]
    TALLY.write_text(
        "\n".join([f"{outcomes.total()} faults, seed {SEED}", *lines, "The client's requests:", *replies, ""])
    )
    assert not re.search("FAILED|BROKEN", TALLY.read_text()), TALLY.read_text()
    assert client.replies["answered"] and not client.replies["WRONG"]
    assert not [reply for reply in client.replies if reply.startswith("HTTP 400")]  # no client would try again
