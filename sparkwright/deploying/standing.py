"""Where each host stands in this deploy: for its last lines, and for Ctrl-C. No decision reads it."""

import atexit
from dataclasses import dataclass

UNTOUCHED = "Nothing was changed."
PREPARING = "The server was not touched. An install or download that had started goes on by itself."
ACTIVATING = "The activation of {} goes on by itself, and ends with a verified release or says why not."


@dataclass
class Standing:
    release: str | None = None
    outcome: str = "not deployed"
    if_interrupted: str = UNTOUCHED
    last_words: str = ""


_hosts: dict[str, Standing] = {}


def of(name: str) -> Standing:
    if not _hosts:
        atexit.register(_print_last_lines)  # after pyinfra's own table of results
    return _hosts.setdefault(name, Standing())


def end(name: str, outcome: str, last_words: str) -> None:
    standing = of(name)
    standing.outcome, standing.last_words, standing.if_interrupted = outcome, last_words, last_words.splitlines()[0]


def add(name: str, outcome: str, last_words: str) -> None:
    """For a host with two parts to play."""
    if (standing := of(name)).last_words:
        outcome, last_words = f"{standing.outcome}, {outcome}", f"{standing.last_words}\n{name}: {last_words}"
    end(name, outcome, last_words)


def fail(name: str, outcome: str, failure: Exception) -> None:
    """An outcome that the work has already named stands."""
    named = of(name).outcome
    end(name, outcome if named == Standing.outcome else named, f"FAILED. {failure}")


def interrupted() -> str:
    lines = [f"{name}: {standing.if_interrupted}" for name, standing in _hosts.items()] or [UNTOUCHED]
    return "\n".join(["", "Interrupted.", *lines, "Deploy again to go on, or see `sparkwright status`.", ""])


def _print_last_lines() -> None:
    ended = {name: standing for name, standing in _hosts.items() if standing.last_words}
    for name, standing in ended.items():
        print(f"{name}: {standing.last_words}")
    if ended and len(_hosts) > 1:
        width = max(map(len, [*_hosts, "Host"]))
        print(f"\n{'Host':{width}}  {'Release':12}  Outcome")
        for name, standing in _hosts.items():
            print(f"{name:{width}}  {standing.release or '-':12}  {standing.outcome}")
