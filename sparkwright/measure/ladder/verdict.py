"""Whether the model thinks longer at a higher effort, and how two runs differ."""

from collections.abc import Callable, Sequence
from itertools import combinations, pairwise

from checks.outcome import Json
from sparkwright.measure.ladder import EFFORTS, stats
from sparkwright.measure.ladder.run_file import Sample

# For each measure: its value in a sample, and the words for less and for more of it.
MEASURES: dict[str, tuple[Callable[[Sample], float], str, str]] = {
    "reasoning_tokens": (lambda sample: sample.reasoning_tokens, "thinks less", "thinks more"),
    "passed": (lambda sample: sample.outcome == "passed", "passes less often", "passes more often"),
    "empty": (lambda sample: sample.outcome == "empty", "is empty less often", "is empty more often"),
}
Levels = dict[str, list[Sample]]


def by_effort(samples: Sequence[Sample]) -> Levels:
    return {effort: found for effort in EFFORTS if (found := [each for each in samples if each.effort == effort])}


def verdict(levels: Levels) -> tuple[str, list[str]]:
    """The verdict and its reasons."""
    if len(levels) < 2:
        return "not enough evidence", ["A ladder needs two efforts or more."]
    falls = [
        (low, high, measure) for low, high in combinations(levels, 2) for measure in ("reasoning_tokens", "passed")
    ]
    reasons = []
    for low, high, measure in falls:
        shift = _shift(levels[low], levels[high], measure)
        if shift.chance < 0.5 and shift.p < stats.ALPHA / len(falls):  # any one decides, so each test is stricter
            reasons.append(f"{high} {MEASURES[measure][1]} than {low} ({_p(shift)}).")
    if reasons:
        return "out of order", reasons
    rises = []
    for low, high in pairwise(levels):
        shift = _shift(levels[low], levels[high], "reasoning_tokens")
        rises.append(shift.chance > 0.5 and shift.p < stats.ALPHA)
        claim = "thinks more" if rises[-1] else "is not shown to think more"
        reasons.append(f"{high} {claim} than {low}: longer in {shift.chance:.0%} of pairs on a task ({_p(shift)}).")
    return "in order" if all(rises) else "not enough evidence", reasons


def differences(first: Levels, second: Levels) -> list[Json]:
    """Where the second run differs from the first by more than chance."""
    tests = [(effort, measure) for effort in first if effort in second for measure in MEASURES]
    found = []
    for effort, measure in tests:
        shift = _shift(first[effort], second[effort], measure)
        if shift.p < stats.ALPHA / len(tests):
            _, less, more = MEASURES[measure]
            sentence = f"At {effort}, B {more if shift.chance > 0.5 else less} than A ({_p(shift)})."
            found.append({"effort": effort, "measure": measure, "p": shift.p, "sentence": sentence})
    return found


def _shift(first: Sequence[Sample], second: Sequence[Sample], measure: str) -> stats.Shift:
    value = MEASURES[measure][0]
    return stats.shift(
        ([value(each) for each in first if each.task == task], [value(each) for each in second if each.task == task])
        for task in sorted({each.task for each in first})
    )


def _p(shift: stats.Shift) -> str:
    return "p < 0.001" if shift.p < 0.001 else f"p = {shift.p:.3f}"
