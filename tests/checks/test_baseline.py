import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from checks.baseline import Baseline, slowdowns
from checks.outcome import Result
from checks.report import Report

quick = settings(max_examples=50, derandomize=True, deadline=None)


def figures(rates):
    return {"samples": {"decode_tokens_per_second": rates}}


def rounds(least, most):
    return st.lists(st.floats(least, most), min_size=5, max_size=5)


@quick
@given(then=rounds(23, 27), now=rounds(23, 27))
def test_losing_a_third_is_caught_through_noise(then, now):
    assert slowdowns(figures(then), figures([rate * 2 / 3 for rate in now]))


@quick
@given(then=rounds(24, 26), undisturbed=st.floats(24, 26), disturbed=rounds(1, 26))
def test_one_undisturbed_round_is_enough(then, undisturbed, disturbed):
    assert not slowdowns(figures(then), figures([undisturbed, *disturbed[1:]]))


def test_a_noisy_baseline_allows_more():
    assert slowdowns(figures([100] * 5), figures([85] * 5))
    assert not slowdowns(figures([90, 94, 100, 106, 110]), figures([85] * 5))


def test_changes_name_what_differs():
    then = [
        Result("health", "pass", "", figures={"server_version": "0.27.1", "max_model_len": 8192}),
        Result("speed", "pass", "", figures={"draft_acceptance": 0.7, "ttft_seconds": 0.2}),
    ]
    now = [
        Result("health", "pass", "", figures={"server_version": "0.28.0", "max_model_len": 8192}),
        Result("vision", "pass", ""),
        Result("speed", "fail", "", figures={"draft_acceptance": None, "ttft_seconds": 0.201}),
    ]
    assert Baseline.parse(Report("url", "old", then, ()).as_json()).changes("new", now) == [
        "model: 'old' -> 'new'",
        "server_version: '0.27.1' -> '0.28.0'",
        "speed: pass -> fail",
        "draft_acceptance: 0.7 -> none",
    ]


@pytest.mark.parametrize("bad", [None, {"samples": 3}, figures(["fast"]), figures([float("nan")]), figures(3)])
def test_a_damaged_baseline_is_refused(bad):
    report = {"format": 1, "model": "m", "checks": [{"name": "speed", "status": "pass", "figures": bad}]}
    with pytest.raises(ValueError, match="not a report"):
        Baseline.parse(json.dumps(report))
