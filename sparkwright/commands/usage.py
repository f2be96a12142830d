import json
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from datetime import UTC, datetime, timedelta

from host.contract.replies import Usage
from sparkwright.commands import _hosts
from sparkwright.purpose import Purpose

HOURS = {"h": 1, "d": 24, "w": 7 * 24}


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
    from sparkwright.reports import usage_text

    found: dict[str, Usage] = {}

    def read(host: _hosts.Host) -> None:
        found[host.name] = remote.supervisor(host).usage(since=args.since)

    status = _hosts.on_each(_hosts.servers(args, Purpose.RESCUE), read)
    if args.json:
        print(json.dumps({host: usage_text.by_name(usage) for host, usage in found.items()}, default=vars, indent=2))
    else:
        print(usage_text.text(found))
    return status
