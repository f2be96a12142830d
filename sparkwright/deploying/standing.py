"""Where each host stands in this deploy: for its last lines, and for Ctrl-C. No decision reads its words."""

import atexit
from dataclasses import dataclass

from sparkwright.table import Table

UNTOUCHED = "Nothing was changed."
PREPARING = "The server was not touched. An install or download that had started goes on by itself."
ACTIVATING = "The activation of {} goes on by itself, and ends with a verified release or says why not."


@dataclass
class Standing:
    release: str | None = None
    outcome: str = "not deployed"
    if_interrupted: str = UNTOUCHED
    last_words: str = ""
    changed: bool = False
    failure: Exception | None = None


_hosts: dict[str, Standing] = {}


def of(name: str) -> Standing:
    if not _hosts:
        atexit.register(_print_last_lines)  # after pyinfra's own table of results
    return _hosts.setdefault(name, Standing())


def end(name: str, outcome: str, last_words: str) -> None:
    standing = of(name)
    standing.outcome, standing.last_words, standing.if_interrupted = outcome, last_words, last_words.splitlines()[0]


def add(name: str, outcome: str, last_words: str) -> None:
    """For a host that is both a server and a router."""
    if (standing := of(name)).last_words:
        outcome, last_words = f"{standing.outcome}, {outcome}", f"{standing.last_words}\n{name}: {last_words}"
    end(name, outcome, last_words)


def fail(name: str, outcome: str, failure: Exception) -> None:
    """Keeps an outcome that was already recorded."""
    standing = of(name)
    is_named = standing.outcome != Standing.outcome and not standing.last_words
    standing.failure = failure
    end(name, standing.outcome if is_named else outcome, f"FAILED. {failure}")


def interrupted() -> str:
    lines = [f"{name}: {standing.if_interrupted}" for name, standing in _hosts.items()] or [UNTOUCHED]
    return "\n".join(["", "Interrupted.", *lines, "Deploy again to go on, or see `sparkwright status`.", ""])


def _print_last_lines() -> None:
    """Failures come last, so that the output ends on a cause and its remedy."""
    ended = {name: standing for name, standing in _hosts.items() if standing.last_words}
    parts = [_last_words(name, standing) for name, standing in ended.items() if not standing.failure]
    if ended and len(_hosts) > 1:
        rows = [(name, each.release or "-", each.outcome) for name, each in _hosts.items()]
        parts += ["", str(Table(("Host", "Release", "Outcome"), rows, left=range(3))), ""]
    parts += [f"{name}: {standing.last_words}" for name, standing in ended.items() if standing.failure]
    if parts:
        print("\n".join(parts).strip("\n"))


def _last_words(name: str, standing: Standing) -> str:
    is_untouched = not standing.changed and standing.outcome.split(",")[0] != "verified"
    return f"{name}: {f'{UNTOUCHED} ' if is_untouched else ''}{standing.last_words}"
