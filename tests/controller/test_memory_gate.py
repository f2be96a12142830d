import re
from dataclasses import replace

import pytest
from hypothesis import given, settings, strategies

from host.contract.memory import GIB
from host.server.compiling import jobs_for
from sparkwright.release import demand
from sparkwright.settings import Settings

TOTAL = 120 * GIB
CACHE = {tokens: tokens * 38000 for tokens in range(4096, 262145, 4096)}


def refusal(available=112, weights=22, context=262144, nodes=1, **chosen):
    cache = {tokens: size for tokens, size in CACHE.items() if tokens <= context}
    return replace(demand.of(Settings(**chosen), weights * GIB, nodes=nodes), cache_bytes=cache).refusal(
        TOTAL, available * GIB
    )


def test_the_values_that_a_refusal_offers_are_the_largest_that_fit():
    assert "fits is 0.78" in refusal(memory_fraction=0.79) and refusal(memory_fraction=0.78) is None
    assert "to 0.32, or lower spark_max_model_len to 225280" in refusal(memory_fraction=0.3)
    assert refusal(memory_fraction=0.3, context=225280) is None
    assert refusal(memory_fraction=0.3, context=225280 + 4096)


@settings(derandomize=True, database=None, deadline=None)
@given(strategies.integers(1, 99), strategies.integers(1, 200), strategies.integers(1, 118))
def test_no_advice_is_a_fraction_that_would_overcommit(percent, weights, available):
    advice = refusal(available, weights, memory_fraction=percent / 100) or ""
    for fraction in map(float, re.findall(r"(?:fits is|fraction to) (-?[\d.]+\d)", advice)):
        assert fraction > 0 and fraction * TOTAL + (4 + 14) * GIB <= available * GIB


def test_the_peak_of_loading_counts_at_any_fraction():
    small = {"available": 70, "memory_fraction": 0.35}
    assert refusal(**small) is None
    assert "takes up to 83.0 GiB" in refusal(**small, extra_args="--load-format fastsafetensors")


def test_what_nobody_knows_is_not_refused():
    assert demand.of(Settings(), 0).refusal(TOTAL, 112 * GIB) is None


def test_a_model_too_large_for_one_spark_is_told_so_and_fits_on_two():
    assert "too large for one Spark" in refusal(weights=110)
    assert refusal(weights=110, nodes=2, memory_fraction=0.7) is None


def test_each_node_counts_its_own_share():
    assert [refusal(weights=230, nodes=nodes, memory_fraction=0.7) is None for nodes in (2, 3, 4)] == [
        False,
        False,
        True,
    ]


@pytest.mark.parametrize(("room", "jobs"), [(-3, 0), (7, 0), (8, 1), (40, 5), (400, 20)])
def test_compiling_takes_only_the_memory_that_is_free(room, jobs):
    assert jobs_for(room * GIB, processors=20) == jobs
