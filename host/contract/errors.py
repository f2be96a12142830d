"""The one kind of failure that is shown to the user as it is worded."""

import errno
import re
from collections.abc import Iterable


class Problem(Exception):
    """Says what is wrong and what to do about it."""


def worded(error: Problem | OSError) -> str:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"The disk is full ({error}). Free some space."
    return str(error)


def redact(text: str, secrets: Iterable[str]) -> str:
    """Other programs' output, without the given values or any URL's credentials."""
    for secret in secrets:
        if len(secret) >= 8:  # shorter ones, such as "1", would match everywhere
            text = text.replace(secret, "****")
    return re.sub(r"(?<=://)[^/\s]+@", "****@", text)
