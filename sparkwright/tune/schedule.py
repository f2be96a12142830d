"""Whether a step still fits into --hours."""

from collections.abc import Sequence
from statistics import fmean

from .search import ROUNDS, Result, Step

START_SECONDS = (100, 300)  # owners' figures for a warm start on a Spark. Only the plan goes by them
MARGIN = 1.25  # on the time that is kept back for the verdict


def seconds_for(step: Step, earlier: Sequence[Result], seconds_left: float) -> float | None:
    """How long the step may take, or None if it should not begin. The incumbent has to come back in any case."""
    if step.role == "incumbent":
        return seconds_left
    usual = _usual_seconds(*earlier)
    allowed = seconds_left - step.starts_after * usual * MARGIN
    if step.role == "candidate" and seconds_left < usual * (1 + MARGIN):
        allowed = seconds_left  # no verdict fits any more, but the next run can build on this trial
    return allowed if allowed >= usual else None


def _usual_seconds(first: Result, *others: Result) -> float:
    """Of a whole trial. The first needed no start, so until another has ended, a start is taken to cost nothing."""
    a_round = first.seconds / (ROUNDS + 1)
    started = [each for each in others if each.outcome in ("measured", "dropped")]
    return fmean([each.seconds + a_round * (ROUNDS + 1 - len(each.rounds)) for each in started] or [first.seconds])
