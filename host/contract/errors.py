"""The one kind of failure that is shown to the user as it is worded."""

import errno


class Problem(Exception):
    """Says what is wrong and what to do about it."""


def worded(error: Problem | OSError) -> str:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"The disk is full ({error}). Free some space."
    return str(error)
