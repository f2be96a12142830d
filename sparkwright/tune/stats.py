"""Compares speeds. A start's speed is a list of rates, one for each round; equal rounds send equal requests.

All arithmetic is on logarithms, as noise and gains both grow with the rate.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import comb, exp, log, sqrt
from statistics import fmean, stdev

Rates = Sequence[float]
# Student's t for an interval of 95%, by degrees of freedom.
STUDENT = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571, 6: 2.447}


@dataclass(frozen=True)
class Estimate:
    value: float
    interval: tuple[float, float] | None


def typical(rates: Rates) -> Estimate:
    """The geometric mean of one start's rounds."""
    logs = [log(rate) for rate in rates]
    if len(logs) < 2:
        return Estimate(rates[0], None)
    return _around(fmean(logs), STUDENT[len(logs) - 1] * stdev(logs) / sqrt(len(logs)))


def ratio(rates: Rates, rivals: Rates) -> float:
    """Over the rounds that both have."""
    return exp(fmean(log(ours / theirs) for ours, theirs in zip(rates, rivals, strict=False)))


def gain(incumbent: Sequence[Rates], picked: Rates, repeats: Sequence[Rates]) -> Estimate:
    """A leader's speed over the incumbent's. The start that made it lead may be luck, so it counts only as noise.

    The noise is how much starts of the same settings differ. It is never less than their rounds imply.
    """
    groups = [[[log(rate) for rate in start] for start in starts] for starts in (incumbent, [picked, *repeats])]
    freedom, rounds = sum(len(starts) - 1 for starts in groups), len(picked)
    between = sum(_squares([fmean(start) for start in starts]) for starts in groups)
    by_round = sum(_squares(same_round) for starts in groups for same_round in zip(*starts, strict=True))
    within = (by_round / rounds - between) / (rounds - 1)
    noise = sqrt(max(between, within) / freedom)
    lead = fmean(map(fmean, groups[1][1:])) - fmean(map(fmean, groups[0]))
    return _around(lead, STUDENT[freedom] * noise * sqrt(1 / len(repeats) + 1 / len(incumbent)))


def fails_more_often(faults: int, tries: int, usual_faults: int, usual_tries: int) -> bool:
    """Where the incumbent had no fault, one fault is too many. Otherwise this is Fisher's exact test, at 5%."""
    if not (faults and usual_faults):
        return faults > 0
    together = faults + usual_faults
    as_bad = sum(comb(tries, ours) * comb(usual_tries, together - ours) for ours in range(faults, together + 1))
    return as_bad * 20 < comb(tries + usual_tries, together)


def _squares(values: Sequence[float]) -> float:
    mean = fmean(values)
    return sum((value - mean) ** 2 for value in values)


def _around(middle: float, reach: float) -> Estimate:
    return Estimate(exp(middle), (exp(middle - reach), exp(middle + reach)))
