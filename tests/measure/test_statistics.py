import random
from itertools import combinations, product

import pytest

from sparkwright.measure.ladder import stats, verdict
from tests.measure.runs import samples

RISING = {"low": 100, "medium": 200, "high": 400}


def judged(*arguments, **keywords):
    return verdict.verdict(verdict.by_effort(samples(*arguments, **keywords)))


def test_intervals_match_the_tables():
    assert stats.rate([True] * 81 + [False] * 182)["interval"] == [0.2553, 0.3662]
    assert stats.rate([False] * 20) == {"value": 0, "interval": [0, 0.1611]}
    ranks = {size: stats.middle(range(1, size + 1))["interval"] for size in (5, 6, 10, 30, 100)}
    assert ranks == {5: None, 6: [1, 6], 10: [2, 9], 30: [10, 21], 100: [40, 61]}


def test_the_rank_test_is_close_to_counting_every_arrangement():
    tasks = [([1, 2, 2, 5], [2, 6, 7, 9]), ([40, 41, 55, 60], [50, 61, 61, 70])]

    def wins(first, second):
        return sum((b > a) + (b == a) / 2 for a in first for b in second)

    def arrangements(pooled):
        for chosen in combinations(range(8), 4):
            yield wins([pooled[i] for i in chosen], [pooled[i] for i in range(8) if i not in chosen])

    seen = sum(wins(*task) for task in tasks)
    totals = [sum(each) for each in product(*(list(arrangements(first + second)) for first, second in tasks))]
    shift = stats.shift(tasks)
    assert shift.chance == pytest.approx(seen / 32)
    assert shift.p == pytest.approx(sum(abs(total - 16) >= seen - 16 for total in totals) / len(totals), abs=0.01)


def test_a_rising_ladder_is_in_order_although_tasks_differ_more_than_efforts():
    assert judged(RISING)[0] == "in order"


def test_one_sample_of_each_is_not_enough():
    assert judged(RISING, count=1)[0] == "not enough evidence"


def test_an_effort_that_thinks_less_or_passes_less_is_out_of_order():
    assert judged(RISING | {"xhigh": 180}) == ("out of order", ["xhigh thinks less than high (p < 0.001)."])
    word, reasons = judged(RISING, {"low": 1, "medium": 1, "high": 0.3})
    assert word == "out of order" and reasons[0].startswith("high passes less often than low")


def test_a_server_that_ignores_effort_seldom_gets_a_verdict_or_a_difference():
    seeds = random.Random(1)
    flat = [verdict.by_effort(samples(dict.fromkeys(RISING, 100), seed=seeds.random())) for _ in range(100)]
    assert sum(verdict.verdict(levels)[0] != "not enough evidence" for levels in flat) <= 5
    assert sum(bool(verdict.differences(*pair)) for pair in zip(flat[::2], flat[1::2], strict=True)) <= 4
