"""The pure decisions by which several servers share one pool of memory."""

import re
from dataclasses import replace

import pytest
from hypothesis import given, settings, strategies

from host.contract.decisions import sharing
from host.contract.decisions.sharing import Starter, order_of_activation, to_kill, whom_to_wait_for
from host.contract.memory import GIB, Demand, MemoryRules
from host.contract.servers import MAIN, Server

TOTAL = 120 * GIB
SMALL, TINY = Server("small"), Server("tiny")
RULES = MemoryRules(beside_pool=4 * GIB, beside_weights=2 * GIB, reserve=14 * GIB, floor=3 * GIB)


def demand(fraction, weights=1, loading=8):
    return Demand(RULES, fraction, weights * GIB, loading_bytes=loading * GIB)


def test_the_gate_adds_the_servers_and_the_door_up():
    demands = {MAIN: demand(0.5), SMALL: demand(0.1)}  # 64 + 16 + 14
    assert sharing.refusal(demands, TOTAL, 94 * GIB) is None
    assert "main 64.0 GiB, small 16.0 GiB, and must leave 14.0" in sharing.refusal(demands, TOTAL, 93 * GIB)
    assert "the door 1.0 GiB" in sharing.refusal(demands, TOTAL, 94 * GIB, door_bytes=GIB)


def test_the_largest_peak_of_loading_counts_beside_the_others():
    demands = {MAIN: demand(0.3, loading=80), SMALL: demand(0.1)}  # 80 + 3 + 16
    assert sharing.refusal(demands, TOTAL, 99 * GIB) is None
    assert "must leave 43.0 GiB" in sharing.refusal(demands, TOTAL, 98 * GIB)


def test_a_server_whose_own_share_is_too_small_is_named():
    refusal = sharing.refusal({MAIN: demand(0.5), SMALL: demand(0.02, weights=8)}, TOTAL, 115 * GIB)
    assert refusal.startswith("For the server small:") and "raise spark_memory_fraction to 0.09" in refusal


@settings(derandomize=True, database=None, deadline=None)
@given(
    strategies.lists(strategies.tuples(strategies.integers(30, 90), strategies.integers(1, 30)), min_size=2, max_size=3)
)
def test_the_values_that_a_refusal_offers_fit(drawn):
    demands = {
        server: demand(percent / 100, size) for server, (percent, size) in zip((MAIN, SMALL, TINY), drawn, strict=False)
    }
    refusal = sharing.refusal(demands, TOTAL, 115 * GIB)
    for fraction, name in re.findall(r"to ([\d.]+) in (?:recipes/(\w+)|the inventory)", refusal or ""):
        server = Server(name or MAIN.name)
        demands[server] = replace(demands[server], fraction=float(fraction))
    if refusal and "No values" in refusal:
        assert sum(each.least_pool + 4 * GIB + TOTAL / 100 for each in demands.values()) + 14 * GIB > 115 * GIB
    else:
        assert sharing.refusal(demands, TOTAL, 115 * GIB) is None


def test_a_fixed_cache_takes_the_rest_of_the_share_and_no_more():
    fixed = replace(demand(0.05), has_a_fixed_cache=True)
    assert fixed.cache_arguments(TOTAL) == ["--kv-cache-memory-bytes", str(3 * GIB)]
    assert demand(0.05).cache_arguments(TOTAL) == []


@pytest.mark.parametrize(
    ("need", "other", "waited", "waits"),
    [
        (10, Starter(MAIN, 60, "queued"), 0, True),
        (10, Starter(MAIN, 60, "starting"), 9999, True),
        (10, Starter(MAIN, 10, "queued"), 0, True),
        (60, Starter(MAIN, 10, "queued"), 0, False),
        (60, Starter(MAIN, 10, "starting"), 0, True),
        (60, Starter(MAIN, 10, "starting"), 601, False),
    ],
)
def test_one_starts_at_a_time_and_the_largest_first(need, other, waited, waits):
    assert whom_to_wait_for(Starter(SMALL, need), [other], waited) == (MAIN if waits else None)


@pytest.mark.parametrize(
    ("alive", "available", "since", "doomed"),
    [
        ([MAIN, SMALL, TINY], 3.1, 99, []),
        ([MAIN, SMALL, TINY], 2.9, 99, [SMALL, TINY]),
        ([MAIN], 2.9, 1, []),
        ([MAIN], 2.9, 6, [MAIN]),
        ([MAIN], 1.4, 1, [MAIN]),
        ([MAIN, SMALL], 1.4, 99, [SMALL, MAIN]),
    ],
)
def test_further_servers_are_killed_before_the_main_one(alive, available, since, doomed):
    assert to_kill(dict.fromkeys(alive, 3 * GIB), available * GIB, since) == doomed


def test_a_server_that_shrinks_is_activated_before_one_that_grows():
    wanted = {SMALL: 0.1, MAIN: 0.6, TINY: 0.2}
    assert order_of_activation(wanted, {}) == [MAIN, TINY, SMALL]
    assert order_of_activation(wanted, {MAIN: 0.4, SMALL: 0.3}) == [SMALL, MAIN, TINY]
