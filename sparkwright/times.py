"""Times as a person says them."""

from datetime import UTC, datetime

MINUTE, HOUR, DAY = 60, 3600, 86400


def ago(at: str) -> str:
    """The time itself, if the host's clock is ahead of this machine's."""
    seconds = (datetime.now(UTC) - datetime.fromisoformat(at)).total_seconds()
    for unit, length in (("day", DAY), ("hour", HOUR), ("minute", MINUTE)):
        if (count := int(seconds / length)) > 0:
            return f"{count} {unit}{'s' * (count > 1)} ago"
    return "just now" if seconds > -MINUTE else f"at {at}"
