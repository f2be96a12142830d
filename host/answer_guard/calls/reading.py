"""Reads what a Qwen model writes as reasoning, content and calls. Talking about a call is not a call.

A call is `<tool_call>`, a function's tag, its parameters and the function's end. It counts only where the request
offers tools, and only outside quoted code. The thought ends at `</think>` or where a call begins, and everything
after it that is not a call is content. Only layout is left out: the think tags where they belong, and the white space
around calls. A streamed reply and a whole one are both read here, so they cannot differ.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from .arguments import Arguments
from .marks import FUNCTION_END, PARAMETER, SPACE, THINK, TOOL_CALL, TOOL_CALL_END, Marks, name_in, openings
from .offer import Offer
from .prose import Calls, Prose

VALUE_END = (re.compile(r"\n?"), "</parameter>", SPACE)
AT_THE_START = Marks(think=(SPACE, THINK))
# A value's closing tag is one only if the call goes on after it. A model may also leave out one closing tag.
IN_A_VALUE = Marks(
    parameter=(*VALUE_END, *PARAMETER),
    end=(*VALUE_END, FUNCTION_END),
    end_of_all=(*VALUE_END, TOOL_CALL_END),
    unclosed_parameter=("\n", *PARAMETER),
    unclosed_end=("\n", FUNCTION_END, SPACE, TOOL_CALL_END),
    **openings(TOOL_CALL, SPACE),
)
IN_AN_EXAMPLE = Marks(end=(FUNCTION_END,))
AFTER_A_FUNCTION = Marks(end_of_all=(SPACE, TOOL_CALL_END), **openings(SPACE))


@dataclass
class Call:
    index: int
    name: str | None  # None in a call's later parts
    arguments: str = ""


@dataclass
class Parts:
    reasoning: str = ""
    content: str = ""
    calls: list[Call] = field(default_factory=list)


class Reading:
    def __init__(self, offer: Offer | None, *, thinking: bool, call_begun: bool = False) -> None:
        """`call_begun` says that the prompt ends in the tag that opens a call."""
        self.calls_begun = self.calls_finished = 0
        self.called_in_thought = False
        self._offer = offer
        self._prose = Prose(Calls.QWEN if offer else Calls.NONE)
        self._state: Callable[[bool], bool] = self._at_the_start if thinking else self._in_the_answer
        if call_begun and offer and not thinking:
            self._state = self._after_a_function
        self._unread = ""
        self._parts = Parts()
        self._has_content = False
        self._blank = ""  # white space that is content only if more content follows
        self._arguments = Arguments(None)
        self._call_as_written: list[str] = []

    def read(self, text: str, *, last: bool = False, ended_turn: bool = False) -> Parts:
        """What is new. A call that is cut off keeps its JSON open; if the model itself left it so, it was only text."""
        self._unread += text
        self._parts = Parts()
        while self._state(last):
            pass
        if last and ended_turn and self.calls_finished < self.calls_begun:
            self._parts.calls = [call for call in self._parts.calls if call.index < self.calls_finished]
            self._add_content("".join(self._call_as_written))
            self.calls_begun = self.calls_finished
        if last and not self.calls_begun:
            self._parts.content += self._blank
        return self._parts

    # Each state reads up to the next mark, and says whether there may be more to read.

    def _at_the_start(self, last: bool) -> bool:
        before, kind, _, after = AT_THE_START.split(self._unread, last=last)
        if not (before or kind):
            return False
        self._unread, self._state = self._unread if before else after, self._in_the_thought
        return True

    def _in_the_thought(self, last: bool) -> bool:
        before, kind, mark, self._unread = self._prose.split(self._unread, last=last)
        self._parts.reasoning += before
        if kind == "end":
            self._to_the_answer()
        elif kind:
            self.called_in_thought = True
            self._begin_call(kind, mark)
        return kind is not None

    def _in_the_answer(self, last: bool) -> bool:
        before, kind, mark, self._unread = self._prose.split(self._unread, last=last)
        self._add_content(before)
        is_formatted = self._has_content and self._offer is not None and self._offer.is_either_or
        if is_formatted or (kind == "end" and self._has_content):
            self._prose.note(mark)
            self._add_content(mark)
        elif kind and kind != "end":
            self._begin_call(kind, mark)
        return kind is not None

    def _in_a_value(self, last: bool) -> bool:
        kind, mark = self._read_value(IN_A_VALUE, last)
        key = name_in(mark, "parameter")
        if kind == "parameter" or (kind == "unclosed_parameter" and self._arguments.awaits(key)):
            self._add_arguments(self._arguments.begin(key))
        elif kind in ("end", "end_of_all", "unclosed_end"):
            self._finish_call(closed=kind != "end")
        elif kind:
            self._add_arguments(self._arguments.extend(mark))
            if kind == "call":
                self._state = self._in_an_example
        return kind is not None

    def _in_an_example(self, last: bool) -> bool:
        """A call inside a value, as in a file about calls. Its closing tags are its own."""
        kind, mark = self._read_value(IN_AN_EXAMPLE, last)
        if kind:
            self._add_arguments(self._arguments.extend(mark))
            self._state = self._in_a_value
        return kind is not None

    def _after_a_function(self, last: bool) -> bool:
        before, kind, mark, after = AFTER_A_FUNCTION.split(self._unread, last=last)
        if before:
            self._to_the_answer()
        elif kind == "end_of_all":
            self._unread = after
            self._to_the_answer()
        elif kind:
            self._unread = after
            self._begin_call(kind, mark)
        return bool(before or kind)

    def _read_value(self, marks: Marks, last: bool) -> tuple[str | None, str]:
        before, kind, mark, self._unread = marks.split(self._unread, last=last)
        self._call_as_written.append(before + mark)
        self._add_arguments(self._arguments.extend(before))
        return kind, mark

    def _to_the_answer(self) -> None:
        self._prose, self._state = Prose(self._prose.calls), self._in_the_answer

    def _begin_call(self, kind: str, mark: str) -> None:
        assert self._offer
        name = name_in(mark, "function")
        self._parts.calls.append(Call(self.calls_begun, name))
        self.calls_begun += 1
        self._arguments, self._call_as_written = Arguments(self._offer.schemas.get(name)), [mark]
        if kind == "empty_call":
            self._finish_call(closed=False)
        else:
            self._add_arguments(self._arguments.begin(name_in(mark, "parameter")))
            self._state = self._in_a_value

    def _finish_call(self, *, closed: bool) -> None:
        self._add_arguments(self._arguments.close())
        self.calls_finished += 1
        if closed:
            self._to_the_answer()
        else:
            self._state = self._after_a_function

    def _add_arguments(self, text: str) -> None:
        if text and not self._parts.calls:
            self._parts.calls.append(Call(self.calls_begun - 1, None))
        if text:
            self._parts.calls[-1].arguments += text

    def _add_content(self, text: str) -> None:
        text = self._blank + text
        if not self._has_content and self._offer and self._offer.is_either_or:
            text = text.lstrip()
        ready = text.rstrip() if self._offer or (text.isspace() and not self._has_content) else text
        self._blank = text[len(ready) :]
        self._parts.content += ready
        self._has_content |= bool(ready)
