"""Finds the markup of thoughts and calls in a text that arrives in pieces."""

import re
from collections.abc import Sequence
from typing import NamedTuple

Mark = Sequence[str | re.Pattern[str]]  # literal texts and patterns, one after the other

THINK, THINK_END = "<think>", "</think>"
TOOL_CALL, TOOL_CALL_END = "<tool_call>", "</tool_call>"
FUNCTION_END = "</function>"
SPACE = re.compile(r"\s{0,256}")
NAME = re.compile(r"[^<>\n]{1,256}")
PARAMETER: Mark = ("<parameter=", NAME, ">")
FUNCTION: Mark = ("<function=", NAME, ">", SPACE)


class Split(NamedTuple):
    before: str
    kind: str | None  # None if there is no mark yet. `after` is then what may still become one
    mark: str
    after: str


class Marks:
    def __init__(self, **marks: Mark) -> None:
        steps = {kind: _steps(mark) for kind, mark in marks.items()}
        self._whole = re.compile("|".join(f"(?P<{kind}>{''.join(each)})" for kind, each in steps.items()))
        # The same marks, where the text may end in place of any step but the first.
        begun = (first + "".join(rf"(?:{step}|\Z)" for step in rest) for first, *rest in steps.values())
        self._begun = re.compile(rf"(?:{'|'.join(begun)})\Z")

    def split(self, text: str, *, last: bool) -> Split:
        """At the first mark. Where the pieces were cut makes no difference to which that is."""
        begun = None if last else self._begun.search(text)
        undecided = begun.start() if begun else len(text)
        found = self._whole.search(text)
        if found and found.start() <= undecided:
            return Split(text[: found.start()], found.lastgroup, found.group(), text[found.end() :])
        return Split(text[:undecided], None, "", text[undecided:])


def openings(*lead: str | re.Pattern[str]) -> dict[str, Mark]:
    """A function's tag proves to be a call by what follows it: a parameter, or its end."""
    return {"call": (*lead, *FUNCTION, *PARAMETER), "empty_call": (*lead, *FUNCTION, FUNCTION_END)}


def name_in(mark: str, tag: str) -> str:
    return mark.partition(f"<{tag}=")[2].partition(">")[0].strip()


def _steps(mark: Mark) -> list[str]:
    return [step for part in mark for step in (map(re.escape, part) if isinstance(part, str) else [part.pattern])]
