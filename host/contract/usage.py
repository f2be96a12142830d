"""Usage, in a form that can be joined with a copy of itself any number of times, and still counts each request once."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass


@dataclass(frozen=True)
class Counts:
    requests: int = 0
    errors: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    last_used: str = ""


Names = dict[str, Counts]
Day = dict[str, Names]  # by the start that counted them: its id and, after a space, its model
UNKNOWN_MODEL = "(not recorded)"  # earlier kits stored only the id


def joined(*copies: Day) -> Day:
    """A start's counts only grow, so of two copies the higher is the newer."""
    day: Day = {}
    for start, names in (item for copy in copies for item in copy.items()):
        known = day.setdefault(start, {})
        for name, counts in names.items():
            known[name] = max(counts, known.get(name, counts), key=astuple)
    return day


def added(parts: Iterable[Names]) -> Names:
    sums: Names = {}
    for name, more in (item for part in parts for item in part.items()):
        so_far = sums.get(name, Counts())
        sums[name] = Counts(
            so_far.requests + more.requests,
            so_far.errors + more.errors,
            so_far.prompt_tokens + more.prompt_tokens,
            so_far.completion_tokens + more.completion_tokens,
            max(so_far.last_used, more.last_used),
        )
    return dict(sorted(sums.items()))


def by_model(days: Iterable[Day]) -> dict[str, Names]:
    parts: dict[str, list[Names]] = {}
    for start, names in (item for day in days for item in day.items()):
        parts.setdefault(start.partition(" ")[2] or UNKNOWN_MODEL, []).append(names)
    return {model: added(parts[model]) for model in sorted(parts)}
