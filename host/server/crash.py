"""Why an engine has died: the kit's own reason for killing it, or the cause in its log."""

import re

from host.contract.servers import Server
from host.contract.state import EventKind
from host.records import state
from host.records.releases import Release
from host.system import systemd

from . import engine

LAST_KILL = "last-kill"
SIGNS = (
    r"\b[\w.]*(?:Error|Exception): .*",
    r"\bAssertionError$",
    r"\b(?:error|sparkwright|fatal|FAILED): .*",
    r"(?:Value error|Assertion failed), .*",  # pydantic gives the reason on a line after the exception's
    r"The answer guard refuses to start: .*",
    r"Segfault encountered|code=(?:killed|dumped), status=\S+",
)
CAUSE = re.compile("|".join(SIGNS))
NOT_A_CAUSE = re.compile(r"\b(?:INFO|WARNING) \d|\b(?:raise|except) [\w.]+[:(]")  # a warning, or a quoted line of code


def kill(served: Release, reason: str, kind: EventKind = "other") -> None:
    engine.kill(served.server)
    text = f"Killed the engine of {served.id}: {reason}."
    (served.server.run / LAST_KILL).write_text(text)  # the state may be stored too late for those who want the cause
    state.note(served.server, text, kind)


def cause(server: Server, since: float) -> list[str]:
    last_kill = server.run / LAST_KILL
    if last_kill.exists() and last_kill.stat().st_mtime >= since:
        return [last_kill.read_text()]
    return telling_lines(systemd.journal(server.unit, since))


def telling_lines(log: list[str]) -> list[str]:
    """The first errors, since the cause comes before vLLM's own summary of it; failing that, the end."""
    causes = (CAUSE.search(line) for line in log if not NOT_A_CAUSE.search(line))
    return list(dict.fromkeys(cause[0][:400] for cause in causes if cause))[:5] or log[-5:]
