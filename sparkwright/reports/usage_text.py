"""What `usage` prints."""

from textwrap import indent

from host.contract.replies import Usage
from host.contract.usage import UNKNOWN_MODEL, Counts, Names, added
from sparkwright.table import Table

HEADINGS = ("Requests", "Errors", "Prompt tokens", "Completion tokens", "Last use")
TOTAL = "(total)"  # no person's name starts with a bracket


def text(hosts: dict[str, Usage]) -> str:
    tables = [f"{host}:\n{table(usage.days)}{_by_model(usage)}" for host, usage in hosts.items()]
    if len(hosts) > 1:
        sums = added(names for usage in hosts.values() for names in usage.days.values())
        tables.append(f"All these hosts:\n{table({'all': sums})}")
    return "\n\n".join(tables)


def by_name(usage: Usage) -> dict[str, object]:
    return {
        name: vars(sums) | {"days": _of(name, usage.days), "models": _of(name, usage.models)}
        for name, sums in added(usage.days.values()).items()
    }


def _of(name: str, parts: dict[str, Names]) -> dict[str, Counts]:
    return {part: names[name] for part, names in parts.items() if name in names}


def _by_model(usage: Usage) -> str:
    if len(usage.models.keys() - {UNKNOWN_MODEL}) < 2:
        return ""
    return "\n\n" + table(usage.models, heading="Model")


def table(days: dict[str, Names], heading: str = "Day (UTC)") -> str:
    """Each name's days (or models), then its sums if it has several days, and last the sums of all names."""
    if not (sums := added(days.values())):
        return "  No requests."
    rows = []
    for name, its_sums in sums.items():
        its_days = [_row(name, day, names[name]) for day, names in days.items() if name in names]
        rows += [*its_days, _row(name, "all", its_sums)] if len(its_days) > 1 else its_days
    rows.append(_row(TOTAL, "all", added({TOTAL: each} for each in sums.values())[TOTAL]))
    return indent(str(Table(("Name", heading, *HEADINGS), rows, left=[0, 1, -1])), "  ")


def _row(name: str, day: str, counts: Counts) -> tuple[str, ...]:
    *numbers, last_used = vars(counts).values()
    return (name, day, *(f"{number:,}" for number in numbers), last_used[:16].replace("T", " "))
