"""Follows what the model writes outside calls, up to the end of its thought or the start of a real call."""

import re
from enum import StrEnum
from functools import cache

from .marks import SPACE, THINK_END, TOOL_CALL, Marks, Split, openings

CODE_MARK = re.compile(r"`+|^~{3,}")
INDENT = "    "


class Calls(StrEnum):
    """What begins a call in one response."""

    NONE = "none"  # no tool is offered
    QWEN = "qwen"
    ANY_TAG = "any tag"  # another format, which vLLM's own parser reads


class Prose:
    """Its state is all text, so a shallow copy can read on by itself."""

    def __init__(self, calls: Calls, end_tag: str = THINK_END) -> None:
        self.calls = calls
        self._marks = _marks(calls, end_tag)
        self._fence = ""  # the mark that opened the block of code which the text is in
        self._line = ""

    def split(self, text: str, *, last: bool) -> Split:
        """At the closing tag, or at the first call that is not quoted."""
        plain = ""
        while True:
            before, kind, mark, text = self._marks.split(text, last=last)
            self.note(before)
            if kind in (None, "end") or not self.is_quoting:
                return Split(plain + before, kind, mark, text)
            self.note(mark)
            plain += before + mark

    def note(self, text: str) -> None:
        if self.calls is not Calls.QWEN:
            return
        *lines, self._line = (self._line + text).split("\n")
        for line in map(str.strip, lines):
            if not self._fence:
                self._fence = _opened_fence(line)
            elif line.endswith(self._fence):
                self._fence = ""

    @property
    def is_quoting(self) -> bool:
        """Inline code ends with its line, so that a stray backtick hides no later call."""
        is_indented = self._line.startswith(INDENT) and self._line.isspace()
        return bool(self._fence or is_indented or _open_code(self._line.strip()))


class Thought(Prose):
    def __init__(self, calls: Calls, end_tag: str = THINK_END) -> None:
        super().__init__(calls, end_tag)
        self.is_open = True
        self.called = False  # whether it was a call that ended it
        self._undecided = ""

    def read(self, text: str) -> str:
        """Whatever of the text follows the thought."""
        if not self.is_open:
            return text
        _, kind, _, after = self.split(self._undecided + text, last=False)
        self.is_open, self.called = kind is None, kind not in (None, "end")
        self._undecided = after if self.is_open else ""
        return "" if self.is_open else after

    @property
    def may_be_calling(self) -> bool:
        return self._undecided.startswith(TOOL_CALL) and not self.is_quoting


@cache
def _marks(calls: Calls, end_tag: str) -> Marks:
    if calls is Calls.ANY_TAG:
        return Marks(end=(end_tag,), call=(TOOL_CALL,))
    return Marks(end=(end_tag,), **(openings(TOOL_CALL, SPACE) if calls is Calls.QWEN else {}))


def _open_code(line: str) -> re.Match[str] | None:
    opened = None
    for mark in CODE_MARK.finditer(line):
        if opened is None:
            opened = mark
        elif mark.group() == opened.group():
            opened = None
    return opened


def _opened_fence(line: str) -> str:
    """A fence begins its line, or has nothing but a language's name after it."""
    mark = _open_code(line)
    if mark and len(mark.group()) >= 3 and (mark.start() == 0 or " " not in line[mark.end() :]):
        return mark.group()
    return ""
