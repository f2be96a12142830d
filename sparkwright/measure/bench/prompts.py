"""The made-up prompts of the grid: prose of a chosen length, and then a question."""

from checks import planted
from checks.filler import Filler
from checks.suite.speed import ESSAY
from sparkwright.measure.load import Request
from sparkwright.measure.locations import Server

# As in the `speed` check: greedy, so that drafts are accepted equally often, and always to the full length.
FIELDS = {"temperature": 0, "ignore_eos": True, **planted.NO_THINKING}


class Prompts:
    def __init__(self, server: Server) -> None:
        """Asks the server how many tokens the prose and the question take."""
        self._probe = server.probe()
        self._filler = Filler.measure(self._probe)
        self._question_tokens = self._probe.chat(self._filler.text(0) + ESSAY, 1).prompt_tokens - self._filler.overhead

    def to_send(self, count: int, prompt_tokens: int, output_tokens: int) -> list[Request]:
        prompts = (self._filler.text(prompt_tokens - self._question_tokens) + ESSAY for _ in range(count))
        return [Request(self._probe.chat_body(each, output_tokens, **FIELDS), needs_text=True) for each in prompts]
