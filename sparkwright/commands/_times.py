"""Dates and spans on the command line."""

import re
from argparse import ArgumentTypeError
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta

from host.contract.roster import written

HOURS = {"h": 1, "d": 24, "w": 7 * 24}


def day(when: str) -> str:
    """Usage is kept by the day, so a time counts from the start of its day in UTC."""
    when = {"today": "0d", "yesterday": "1d"}.get(when.strip().lower(), when.strip())
    if not when:
        return ""
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(when) if (ago := _span(when)) is None else datetime.now(UTC) - ago
        return (moment.astimezone(UTC) if moment.tzinfo else moment).date().isoformat()
    raise ArgumentTypeError("write a date such as 2026-03-01, or today, yesterday, 7d or 4w")


def expiry(when: str) -> str:
    try:
        moment = written(_end_of(when.strip()))
    except (ValueError, OverflowError):
        raise ArgumentTypeError("write a date such as 2030-06-30, or a span such as 12h, 30d or 4w") from None
    if moment <= written(datetime.now(UTC)):
        raise ArgumentTypeError(f"{when!r} is not in the future")
    return moment


def _end_of(when: str) -> datetime:
    """A date includes its whole day. Without a zone, it is in this machine's."""
    if (span := _span(when)) is not None:
        return datetime.now(UTC) + span
    with suppress(ValueError):
        return datetime.combine(date.fromisoformat(when) + timedelta(days=1), time())
    return datetime.fromisoformat(when)


def _span(text: str) -> timedelta | None:
    found = re.fullmatch(r"(\d+) ?([hdw])", text.lower())
    return timedelta(hours=int(found[1]) * HOURS[found[2]]) if found else None
