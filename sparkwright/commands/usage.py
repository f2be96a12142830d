import json
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from datetime import UTC, datetime, timedelta
from textwrap import indent

from host.contract.replies import Usage
from host.contract.usage import Counts, added
from sparkwright.commands import _hosts
from sparkwright.purpose import Purpose
from sparkwright.table import Table

HOURS = {"h": 1, "d": 24, "w": 7 * 24}
HEADINGS = ("Day (UTC)", "Requests", "Errors", "Prompt tokens", "Completion tokens", "Last use", "Name")


def add_arguments(parser: ArgumentParser) -> None:
    _hosts.add_options(parser, "sparkwright usage --since 7d")
    parser.add_argument("--since", type=day, default="", metavar="WHEN", help="a date, today, yesterday, 7d or 4w")
    parser.add_argument("--json", action="store_true", help="print {host: {name: counts}}, with each day in `days`")


def day(when: str) -> str:
    """Usage is kept by the day, so a time counts from the start of its day in UTC."""
    when = {"today": "0d", "yesterday": "1d"}.get(when.strip().lower(), when.strip())
    try:
        if ago := re.fullmatch(r"(\d+) ?([hdw])", when.lower()):
            return (datetime.now(UTC) - timedelta(hours=int(ago[1]) * HOURS[ago[2]])).date().isoformat()
        if not when:
            return ""
        moment = datetime.fromisoformat(when)
        return (moment.astimezone(UTC) if moment.tzinfo else moment).date().isoformat()
    except (ValueError, OverflowError):
        raise ArgumentTypeError("write a date such as 2026-03-01, or today, yesterday, 7d or 4w") from None


def run(args: Namespace) -> int:
    from sparkwright import remote

    found: dict[str, Usage] = {}

    def read(host: _hosts.Host) -> None:
        found[host.name] = remote.supervisor(host).usage(since=args.since)

    status = _hosts.on_each(_hosts.servers(args, Purpose.RESCUE), read)
    if args.json:
        print(json.dumps({host: by_name(usage) for host, usage in found.items()}, default=vars, indent=2))
        return status
    tables = [f"{host}:\n{table(usage.days)}" for host, usage in found.items()]
    if len(found) > 1:
        sums = added(names for usage in found.values() for names in usage.days.values())
        tables.append(f"All these hosts:\n{table({'all': sums})}")
    print("\n\n".join(tables))
    return status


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
