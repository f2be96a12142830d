"""Follows a response's text from thought to answer, and applies stop strings to the answer alone."""

from collections.abc import Sequence

from ..calls.prose import Calls, Thought


class Reader:
    """The text may come in pieces of any size: a token, a speculative step, or the whole response."""

    def __init__(
        self, end_tag: str, *, thinking: bool, calls: Calls, stops: Sequence[str] = (), keep_stop: bool = False
    ) -> None:
        self.thinking = thinking
        self.thought = Thought(calls, end_tag)
        self.answered = False
        self.stopped_by: str | None = None
        self.passed_a_stop = False
        self._end_tag = end_tag
        self._stops = stops
        self._keep_stop = keep_stop
        self._stop_overlap = max(map(len, stops), default=1) - 1
        self._thought_tail = ""
        self._answer_tail = ""

    def read(self, text: str, *, last: bool = False, may_stop: bool = True) -> str:
        """The part of the text so far that can be sent now."""
        rest = self._skip_thought(text) if self.thinking else text
        if not self.answered:
            # The blank line after the closing tag is layout: a stop string of "\n" must not match it.
            rest = rest.lstrip()
            self.answered = bool(rest.replace(self._end_tag, "").strip())
        if not self._stops or not self.answered:
            return text
        return text[: len(text) - len(rest)] + self._until_stop(rest, last, may_stop)

    def _skip_thought(self, text: str) -> str:
        rest = self.thought.read(text)
        window = self._thought_tail + text[: len(text) - len(rest)]
        self.passed_a_stop = self.passed_a_stop or any(stop in window for stop in self._stops)
        self._thought_tail = window[-self._stop_overlap - 1 :]
        self.thinking, self.answered = self.thought.is_open, self.thought.called
        return rest

    def _until_stop(self, text: str, last: bool, may_stop: bool) -> str:
        window = self._answer_tail + text
        found = [(at + len(stop), at, stop) for stop in self._stops if may_stop and (at := window.find(stop)) >= 0]
        if found:
            end, start, self.stopped_by = min(found, key=lambda match: match[0])
            return window[: end if self._keep_stop else start]
        ready = len(window) if last else max(0, len(window) - self._stop_overlap)
        self._answer_tail = window[ready:]  # it may be the start of a stop string
        return window[:ready]
