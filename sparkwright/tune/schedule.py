"""Whether a step still fits into --hours."""

from collections.abc import Sequence
from statistics import fmean

from .search import Result, Step

START_SECONDS = (100, 300)  # owners' figures for a warm start on a Spark
MARGIN = 1.25  # on the time that is kept back for the verdict


def seconds_for(step: Step, earlier: Sequence[Result], seconds_left: float) -> float | None:
    """How long the step may take, or None if it should not begin. The incumbent has to come back in any case."""
    if step.role == "incumbent":
        return seconds_left
    first, *others = (each for each in earlier if each.outcome == "measured")  # the first needed no start
    usual = fmean(each.seconds for each in others) if others else first.seconds + START_SECONDS[1]
    allowed = seconds_left - step.starts_after * usual * MARGIN
    return allowed if allowed >= usual else None
