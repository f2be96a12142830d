"""The server after the deploy: crashes, hangs, load, memory, and who can reach it."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from host.contract import memory, paths
from host.system import machine
from rehearsal import scene
from tests.support.box import RESTARTING, until

STALL_SECONDS = 12


@pytest.fixture(scope="module")
def serving_box(module_box):
    return module_box.serving(spark_stall_timeout=STALL_SECONDS, spark_bind="0.0.0.0", spark_max_num_seqs=2)


@pytest.fixture(scope="module")
def neighbour(module_box, new_box, lan):
    lan.plug(module_box)
    lan.plug(other := new_box("neighbour"))
    return other


def test_only_the_api_is_reachable_from_another_host(box, neighbour, lan):
    assert lan.reachable(box, neighbour) == {22, 8000}
    box.sh(f"systemctl stop {paths.SENTINEL_UNIT}")  # which would put the table back
    rules = box.sh("nft list table inet sparkwright; nft delete table inet sparkwright")
    assert lan.reachable(box, neighbour) > {22, 8000}  # the engine's own port, which the rule is for
    box.sh(f"nft -f -; systemctl start {paths.SENTINEL_UNIT}", rules.encode())


def test_with_the_default_bind_nothing_is_reachable(box, neighbour, lan):
    box.deploy(spark_bind=None).exits(0)
    assert lan.reachable(box, neighbour) == {22}


def test_a_hung_engine_is_restarted_though_health_says_200(box):
    start = box.engine_start()
    box.signal_engine_core("STOP")
    assert box.status()["healthy"]
    until(lambda: box.engine_start() not in (start, ""))
    box.assert_serves(box.good)
    assert "made no progress" in box.status()["events"][-1]["text"]


def test_an_idle_or_busy_engine_is_never_restarted(box):
    start = box.engine_start()
    time.sleep(1.5 * STALL_SECONDS)

    # A full queue: the watchdog's own request waits behind these.
    busy_until = time.monotonic() + 2 * STALL_SECONDS
    long_answer = {"prompt": "go", "max_tokens": 1200, "ignore_eos": True}
    with ThreadPoolExecutor(6) as pool:
        while time.monotonic() < busy_until:
            list(pool.map(lambda _: box.request("/v1/completions", long_answer), range(6)))
    assert box.engine_start() == start


@pytest.mark.faults
def test_a_pause_of_the_whole_host_is_not_blamed_on_the_engine(box):
    def tokens():
        return re.search(r"^vllm:generation_tokens_total.*", box.request("/metrics"), re.M)[0]

    start, before = box.engine_start(), tokens()
    # Between two of the watchdog's own requests, so that it finds nothing new when the pause ends.
    until(lambda: tokens() != before)
    time.sleep(STALL_SECONDS / 8)
    freeze = box.guest.cgroup / "cgroup.freeze"
    freeze.write_text("1")
    time.sleep(1.25 * STALL_SECONDS)
    freeze.write_text("0")
    time.sleep(STALL_SECONDS)
    assert box.engine_start() == start


@pytest.mark.faults
def test_an_engine_deep_in_a_long_prompt_is_never_restarted(box):
    """Small chunks make one prompt outlast the stall timeout; with one seat, nothing else is served meanwhile."""
    slow = {"spark_max_model_len": 32768, "spark_max_num_seqs": 1, "spark_extra_args": "--max-num-batched-tokens 8"}
    box.deploy(**slow, spark_gate="health").exits(0)
    start, began = box.engine_start(), time.monotonic()
    reply = json.loads(box.request("/v1/completions", {"prompt": "x" * 32000, "max_tokens": 1}))
    assert time.monotonic() - began > STALL_SECONDS, "the prompt was too quick to show anything"
    assert reply["usage"]["prompt_tokens"] == 32000
    assert box.engine_start() == start


@contextmanager
def memory_taken_down_to(box, gib):
    """Really takes this machine's memory, a little at a time, and no further than asked."""
    hog = f"""
import re, time
held = []
for _ in range(1200):
    if int(re.search(r"MemAvailable: +(\\d+)", open("/proc/meminfo").read())[1]) > {gib} * 2**20:
        held.append(b"x" * 2**27)
    time.sleep(0.05)
"""
    box.sh("cat >/run/hog.py; systemd-run --unit hog python3 /run/hog.py", hog.encode())
    yield
    box.sh("systemctl stop hog")


@pytest.mark.faults
def test_an_engine_is_killed_before_memory_runs_out(box):
    floor = round(machine.total_and_available()[1] / memory.GIB / 3, 1)
    with_floor = box.deploy(spark_memory_floor_gib=floor, **RESTARTING)
    until(lambda: box.phase() == "starting" and box.engine_start())
    # Held, since taking the memory can last longer than a start.
    with box.held_in("starting"), memory_taken_down_to(box, floor - 0.5):
        until(lambda: box.engine_start() == "")
    with_floor.exits(1, "of memory was left", f"Release {box.good} is serving, verified.")

    box.deploy(spark_memory_floor_gib=floor, **RESTARTING).exits(0)
    start = box.engine_start()
    with memory_taken_down_to(box, floor - 0.5):
        until(lambda: box.engine_start() == "")
        time.sleep(10)
        assert box.engine_start() == ""  # the gate holds the restart back, and SSH answers
    assert "of memory was left" in box.status()["events"][-1]["text"]
    until(lambda: box.engine_start() not in (start, "") and box.status()["healthy"])
    assert box.ask() == scene.ANSWER
