"""What `usage` prints."""

from textwrap import indent

from host.contract.replies import Usage
from host.contract.usage import Counts, added
from sparkwright.table import Table

HEADINGS = ("Day (UTC)", "Requests", "Errors", "Prompt tokens", "Completion tokens", "Last use", "Name")


def text(hosts: dict[str, Usage]) -> str:
    tables = [f"{host}:\n{table(usage.days)}" for host, usage in hosts.items()]
    if len(hosts) > 1:
        sums = added(names for usage in hosts.values() for names in usage.days.values())
        tables.append(f"All these hosts:\n{table({'all': sums})}")
    return "\n\n".join(tables)


def by_name(usage: Usage) -> dict[str, object]:
    return {
        name: vars(sums) | {"days": {day: names[name] for day, names in usage.days.items() if name in names}}
        for name, sums in added(usage.days.values()).items()
    }


def table(days: dict[str, dict[str, Counts]]) -> str:
    """Names come last, since their width on a terminal is not known."""
    if not any(days.values()):
        return "  No requests."
    rows: list[tuple[str, ...]] = []
    for label, names in (days | {"all": added(days.values())} if len(days) > 1 else days).items():
        for name, counts in names.items():
            *numbers, last_used = vars(counts).values()
            rows.append((label, *(f"{number:,}" for number in numbers), last_used[:16].replace("T", " "), name))
    return indent(str(Table(HEADINGS, rows, left=[-1])), "  ")
