"""For how long the engine has generated nothing. A hung engine still says 200 at /health, so that cannot tell."""

import time

from host.contract.servers import Server

LAST_ANSWER = "last-answer"
_WATCHING_SINCE = time.time()


def end(server: Server) -> None:
    (server.run / LAST_ANSWER).touch()


def seconds(server: Server) -> float:
    """Until the first answer after a boot, it counts from this program's start."""
    mark = server.run / LAST_ANSWER
    return time.time() - (mark.stat().st_mtime if mark.exists() else _WATCHING_SINCE)
