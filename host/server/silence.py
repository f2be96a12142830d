"""For how long the engine has generated nothing. A hung engine still says 200 at /health, so that cannot tell."""

import time

from host.contract import paths

LAST_ANSWER = paths.RUN / "last-answer"
_WATCHING_SINCE = time.time()


def end() -> None:
    LAST_ANSWER.touch()


def seconds() -> float:
    """Until the first answer after a boot, it counts from this program's start."""
    return time.time() - (LAST_ANSWER.stat().st_mtime if LAST_ANSWER.exists() else _WATCHING_SINCE)
