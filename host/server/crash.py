"""Finds the cause in the log of a vLLM that has died."""

import re

from host.contract import paths
from host.system import systemd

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


def cause(since: float) -> list[str]:
    """The kit's own reason if it killed the engine, else the engine's last words."""
    watchers = systemd.journal(paths.SENTINEL_UNIT, since) + systemd.journal(paths.CLUSTER_UNIT, since)
    kills = [line for line in watchers if line.startswith("Killed")]
    return kills or telling_lines(systemd.journal(paths.ENGINE_UNIT, since))


def telling_lines(log: list[str]) -> list[str]:
    """The first errors, since the cause comes before vLLM's own summary of it; failing that, the end."""
    causes = (CAUSE.search(line) for line in log if not NOT_A_CAUSE.search(line))
    return list(dict.fromkeys(cause[0][:400] for cause in causes if cause))[:5] or log[-5:]
