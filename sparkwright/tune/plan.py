"""What a search will try, download and cost, as far as that is known before it begins."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from sparkwright.reports.tune_text import described

from .candidates import Choices
from .schedule import START_SECONDS
from .search import MOST_REPEATS, Changes, Unsuitable

Downloads = Callable[[Changes], list[str]]  # a line for each thing that the host would have to fetch


@dataclass(frozen=True)
class Entry:
    name: str
    changes: Changes  # none if it is skipped
    lines: list[str]
    downloads: bool = False


@dataclass(frozen=True)
class Plan:
    entries: list[Entry]
    most_candidates: int


def make(choices: Choices, downloads: Downloads) -> Plan:
    """A candidate is planned if it suits the incumbent, or any one candidate before it that might take the lead."""
    entries, most = [], 0
    leaders: dict[str, Changes] = {"": {}}
    for names in choices.knobs.values():
        planned = [_entry(choices, name, leaders, downloads) for name in names]
        tried = [each.name for each in planned if each.changes]
        most += max(sum(_suits(choices, name, base) for name in tried) for base in leaders.values())
        leaders |= {each.name: each.changes for each in planned if each.changes}
        entries += planned
    return Plan(entries, most)


def _entry(choices: Choices, name: str, leaders: dict[str, Changes], downloads: Downloads) -> Entry:
    leader = next((leader for leader, base in leaders.items() if _suits(choices, name, base)), "")
    try:
        changes = choices.lay_over(name, leaders[leader])
        needed = [] if leader else downloads(changes)
    except Unsuitable as reason:
        return Entry(name, {}, [f"Skipped. {reason}"])
    own = {setting: value for setting, value in changes.items() if leaders[leader].get(setting) != value}
    return Entry(name, changes, [(f"If {leader} leads, " if leader else "") + described(own), *needed], bool(needed))


def _suits(choices: Choices, name: str, base: Changes) -> bool:
    with suppress(Unsuitable):
        return bool(choices.lay_over(name, base))
    return False


def lines(plan: Plan, hours: float, is_routed: bool) -> Iterator[str]:
    width = max(len(each.name) for each in plan.entries)
    for entry in plan.entries:
        yield from (f"  {'' if number else entry.name:{width}}  {line}" for number, line in enumerate(entry.lines))
    if not any(entry.downloads for entry in plan.entries):
        yield "There is nothing to download."
    if not plan.most_candidates:
        yield "There is no candidate to try, so the incumbent is only measured."
        return
    usual, most = plan.most_candidates + 2, plan.most_candidates + 2 * MOST_REPEATS
    least_down, most_down = usual * START_SECONDS[0] / 60, most * START_SECONDS[1] / 60
    yield f"Expect about {usual} starts, and {most} at most. The search ends within {hours:g} h."
    yield (
        f"On a Spark, those starts are {least_down:.0f} to {most_down:.0f} minutes without a server, and more on a new "
        "runtime. No trial answers people, so their requests wait at the door, and may give up."
    )
    if is_routed:
        yield "The routers send this host nothing until the search is over."
