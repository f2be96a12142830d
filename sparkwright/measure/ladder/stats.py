"""Intervals and a rank test that assume no shape: lengths of thought are skewed, and pile up at a budget."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import NormalDist, median

from checks.outcome import Json

ALPHA = 0.05
NORMAL = NormalDist()
Z = NORMAL.inv_cdf(1 - ALPHA / 2)


def rate(hits: Sequence[bool]) -> Json:
    """With Wilson's interval."""
    size, share = len(hits), sum(hits) / len(hits)
    centre = (share + Z**2 / (2 * size)) / (1 + Z**2 / size)
    reach = Z * math.sqrt(share * (1 - share) / size + (Z / (2 * size)) ** 2) / (1 + Z**2 / size)
    return {"value": round(share, 4), "interval": [round(abs(centre - reach), 4), round(centre + reach, 4)]}


def middle(values: Sequence[float]) -> Json:
    """The median, with an interval whose ends are two of the values. Fewer than six values give no interval."""
    ordered, size = sorted(values), len(values)
    outside, ways, below, limit = 0, 1, 1, 2**size // round(2 / ALPHA)
    while below <= limit:  # the binomial distribution's tail, in whole numbers
        outside += 1
        ways = ways * (size - outside + 1) // outside
        below += ways
    return {"value": median(ordered), "interval": [ordered[outside - 1], ordered[-outside]] if outside else None}


@dataclass(frozen=True)
class Shift:
    chance: float  # that a value of the second group exceeds one of the first, on the same task; a tie counts half
    p: float  # two-sided


def shift(tasks: Iterable[tuple[Sequence[float], Sequence[float]]]) -> Shift:
    """Van Elteren's test: Wilcoxon's within each task, so that hard tasks do not hide the effect of effort."""
    lead = variance = scale = 0.0
    steps = []
    for first, second in tasks:
        if not first or not second:
            continue
        pooled = sorted([*first, *second])
        size, pairs = len(pooled), len(first) * len(second)
        score = {v: (bisect_left(pooled, v) + bisect_right(pooled, v) - size) / (2 * (size + 1)) for v in pooled}
        lead += sum(score[value] for value in second)
        variance += pairs / (size * (size - 1)) * sum(score[value] ** 2 for value in pooled)
        scale += pairs / (size + 1)
        steps += [above - below for below, above in pairwise(score.values())]
    if not variance:
        return Shift(0.5, 1.0)
    # The sum moves in steps, which are large for passes and failures: half a step is taken off.
    return Shift(0.5 + lead / scale, 2 * NORMAL.cdf(-max(0, abs(lead) - min(steps) / 2) / math.sqrt(variance)))
