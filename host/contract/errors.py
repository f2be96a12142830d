"""Failures. Their text is for people, and decisions read only their kind."""

import errno
from dataclasses import dataclass
from typing import Literal

Kind = Literal["crash", "stalled drafts", "other"]


class Problem(Exception):
    """Says what is wrong and what to do about it, and is shown to the user as it is worded."""

    def __init__(self, text: str, kind: Kind = "other") -> None:
        super().__init__(text)
        self.kind = kind


@dataclass(frozen=True)
class Failure:
    """An error as a value, for the decisions."""

    text: str
    kind: Kind = "other"

    @classmethod
    def of(cls, error: Problem | OSError) -> "Failure":
        return cls(worded(error), error.kind if isinstance(error, Problem) else "other")


def worded(error: Problem | OSError) -> str:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"The disk is full ({error}). Free some space."
    return str(error)
