"""How a check ends: the one record that passes from the checks to every kind of report."""

from dataclasses import dataclass, field
from typing import Any, Literal

Json = dict[str, Any]
READ_THE_LOG = "read the server's log from the time of this run"
USE_OUR_TEMPLATE = "serve with sparkwright's chat template (--chat-template)"


class Failed(Exception):
    """The endpoint did something other than what a client needs."""

    def __init__(self, got: str, *, expected: str, cause: str, remedy: str) -> None:
        super().__init__(got)
        self.got, self.expected, self.cause, self.remedy = got, expected, cause, remedy


class Unusable(Failed):
    """No request can succeed: the server is down, hangs or refuses the key."""


class Unlucky(Failed):
    """The model's own choice may be at fault, so another try is fair."""


class Skipped(Exception):
    """The check cannot be made here, for the reason given."""


@dataclass
class Result:
    name: str
    status: Literal["pass", "fail", "skip"]
    detail: str
    seconds: float = 0.0
    figures: Json = field(default_factory=dict)
    tries: list[str] = field(default_factory=list)
    expected: str | None = None
    cause: str | None = None
    remedy: str | None = None
    saved: str | None = None


def quote(text: str, limit: int = 200) -> str:
    """A server's text on one short line, with nothing in it that a terminal would obey."""
    line = " ".join(text.split())
    return repr(line if len(line) <= limit else line[:limit] + "...")
