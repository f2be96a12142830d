"""The search: what to try next, when to drop it, and who has won. It reads no clock and reaches no host."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import log
from typing import Any, Literal

from . import stats

ROUNDS = 5  # timed, after one in which the answers are checked
MOST_REPEATS = 3
LEAST_GAIN = 1.03  # less is not worth a change of settings
DROP_MARGIN = 0.25  # divided by the number of rounds: 12% behind after two rounds, and 6% after four
INCUMBENT = "incumbent"
NO_TIME = "There was no time left for it within --hours."
GO_ON = "The same command goes on from here, and may be given more --hours."

Changes = dict[str, Any]  # to the incumbent's settings, by their names in an inventory
Role = Literal["incumbent", "candidate", "repeat"]
Outcome = Literal["measured", "dropped", "rejected", "skipped"]


class Unsuitable(Exception):
    """Says why a candidate is skipped."""


@dataclass(frozen=True)
class Round:
    figures: dict[str, Any]  # those of a cell of `bench`
    asked: int = 0  # questions with a known answer
    wrong: int = 0


@dataclass(frozen=True)
class Result:
    name: str
    role: Role
    changes: Changes
    outcome: Outcome
    reason: str = ""
    rounds: list[Round] = field(default_factory=list)
    release: str | None = None
    seconds: float = 0
    out_of_time: bool = False  # it was skipped for that reason alone

    @property
    def rates(self) -> list[float]:
        return self.timed("total_tokens_per_second")

    def timed(self, figure: str) -> list[float]:
        return [each.figures[figure] for each in self.rounds[1:] if each.figures[figure] is not None]


@dataclass(frozen=True)
class Step:
    name: str
    role: Role
    changes: Changes
    starts_after: int = 0  # how many more starts a verdict on the leader needs, at least
    standard: Result | None = None  # the incumbent's result; this one may not have more empty or wrong answers
    rival: Result | None = None  # the leader's result; this one is dropped if it is much slower

    def ended(self, outcome: Outcome, reason: str = "", rounds: Sequence[Round] = ()) -> Result:
        return Result(self.name, self.role, self.changes, outcome, reason, list(rounds))

    def too_late(self, reason: str = NO_TIME, rounds: Sequence[Round] = ()) -> Result:
        return replace(self.ended("skipped", reason, rounds), out_of_time=True)


@dataclass(frozen=True)
class Conclusion:
    results: list[Result]
    sentence: str
    winner: Result | None = None  # its last repeat
    gain: stats.Estimate | None = None
    is_unfinished: bool = False  # more time could still find a winner


def search(
    knobs: Mapping[str, Iterable[str]], lay_over: Callable[[str, Changes], Changes], run: Callable[[Step], Result]
) -> Conclusion:
    """Tries one knob at a time. `lay_over` adds a named candidate to some changes, and `run` makes a trial."""
    results: list[Result] = []

    def take(step: Step) -> Result:
        results.append(run(step))
        return results[-1]

    first = leader = take(Step(INCUMBENT, "incumbent", {}))
    for names in knobs.values():
        base = leader.changes
        for name in names:
            try:
                changes = lay_over(name, base)
                if same := next((each for each in results if each.release and each.changes == changes), None):
                    raise Unsuitable(f"These are the settings of {same.name}.")
            except Unsuitable as reason:
                results.append(Result(name, "candidate", {}, "skipped", str(reason)))
                continue
            starts_after = 0 if leader is first else 2
            result = take(Step(name, "candidate", changes, starts_after, standard=first, rival=leader))
            if result.outcome == "measured" and stats.ratio(result.rates, leader.rates) >= LEAST_GAIN:
                leader = result
    if leader is first:
        conclusion = _concluded(results, _why_none_leads(results), None, None)
        take(Step(INCUMBENT, "incumbent", {}))
        return conclusion
    return _concluded(results, *_confirm(first, leader, take))


def _why_none_leads(results: list[Result]) -> str:
    measured = [each.name for each in results[1:] if each.outcome in ("measured", "dropped")]
    if not measured:
        return "no candidate could be measured."
    if len(measured) == len(results[1:]):
        return "no candidate was faster."
    return f"of the candidates that were measured ({', '.join(measured)}), none was faster."


def _concluded(results: list[Result], found: str, winner: Result | None, gain: stats.Estimate | None) -> Conclusion:
    if untried := [each.name for each in results if each.out_of_time and each.role == "candidate"]:
        found += f" The time ran out before {', '.join(untried)} could be measured."
    if winner:
        return Conclusion(results, found, winner, gain)
    if any(each.out_of_time for each in results):
        return Conclusion(results, f"No verdict yet: {found} {GO_ON}", None, gain, is_unfinished=True)
    return Conclusion(results, f"Keep what you have: {found}", None, gain)


def _confirm(
    first: Result, leader: Result, take: Callable[[Step], Result]
) -> tuple[str, Result | None, stats.Estimate | None]:
    """Starts the leader and the incumbent in turn, until the gain is clear of the noise or not worth having."""
    incumbent, repeats, gain = [first.rates], [], None
    for _ in range(MOST_REPEATS):
        repeat = take(Step(leader.name, "repeat", leader.changes, starts_after=1, standard=first))
        if repeat.outcome == "skipped" and gain:
            break  # the incumbent has just been measured
        last = take(Step(INCUMBENT, "incumbent", {}))
        if cut := next((each for each in (repeat, last) if each.outcome != "measured"), None):
            why = f"{cut.name} was {cut.outcome} when it was repeated. {cut.reason}"
            return f"{leader.name} led, but {why}", None, None
        repeats.append(repeat.rates)
        incumbent.append(last.rates)
        gain = stats.gain(incumbent, leader.rates, repeats)
        if gain.value < LEAST_GAIN:
            break
        if gain.interval and gain.interval[0] >= LEAST_GAIN:
            return f"The settings of {leader.name} win: {in_words(gain)}.", repeat, gain
    assert gain
    why = "too small to count" if gain.value < LEAST_GAIN else "within the noise"
    return f"when {leader.name} was repeated, its lead was {why}: {in_words(gain)}.", None, gain


def judge(step: Step, rounds: Iterable[Round]) -> Result:
    """Takes rounds until there are enough, or until no more are needed."""
    taken: list[Round] = []
    for each in rounds:
        taken.append(each)
        if fault := _fault(taken, step.standard):
            return step.ended("rejected", fault, taken)
        result = step.ended("measured", "", taken)
        if len(result.rates) == ROUNDS:
            return result
        if step.rival and len(result.rates) >= 2:
            pace = stats.ratio(result.rates, step.rival.rates)
            if log(pace) < -DROP_MARGIN / len(result.rates):
                return step.ended("dropped", f"It was {1 - pace:.0%} slower than {step.rival.name}.", taken)
    return step.too_late("The time ran out during its measurement.", taken)


def _fault(rounds: list[Round], standard: Result | None) -> str | None:
    if (latest := rounds[-1].figures)["failed"]:
        return f"{latest['failed']} of {latest['requests']} requests failed under load: {latest['error']}"
    if standard is None:
        return None
    for count, words in ((empties, "replies were empty"), (mistakes, "simple questions were answered wrongly")):
        ours, theirs = count(rounds), count(standard.rounds)
        if stats.fails_more_often(*ours, *theirs):
            return f"Under load, {ours[0]} of {ours[1]} {words}, against the incumbent's {theirs[0]} of {theirs[1]}."
    return None


def empties(rounds: Sequence[Round]) -> tuple[int, int]:
    return sum(each.figures["empty"] for each in rounds), sum(each.figures["requests"] for each in rounds)


def mistakes(rounds: Sequence[Round]) -> tuple[int, int]:
    return sum(each.wrong for each in rounds), sum(each.asked for each in rounds)


def in_words(gain: stats.Estimate) -> str:
    low, high = gain.interval or (gain.value, gain.value)
    return f"{gain.value:.2f} times the incumbent's speed (95% interval: {low:.2f} to {high:.2f})"
