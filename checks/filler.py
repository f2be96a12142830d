"""Prompts of a chosen number of tokens, whatever the server's tokenizer."""

import secrets
from dataclasses import dataclass

from . import pooling
from .outcome import Skipped
from .probe import Probe

# Two digits in every line, so that all cost the same number of tokens.
LINE = "Shelf {:02} holds plain boxes and was dusted today.\n"
SAMPLE_LINES = 20
ROOM = 1024  # of the context, for the question and the reply


@dataclass(frozen=True)
class Filler:
    overhead: int
    tokens_per_line: float

    @classmethod
    def measure(cls, probe: Probe, room: int | None = None) -> "Filler":
        """Learn the cost of a line from the `usage` of two one-token requests, of at most `room` tokens."""
        # Some tokenizers give each character a token.
        lines = SAMPLE_LINES if room is None else max(1, min(SAMPLE_LINES, room // len(LINE) - 1))
        one, many = (tokens_read(probe, _lines(count), 1) for count in (1, 1 + lines))
        if many <= one:
            raise Skipped("the server does not count prompt tokens in `usage`")
        return cls(overhead=one, tokens_per_line=(many - one) / lines)

    def text(self, tokens: int) -> str:
        """About that many tokens, with a new first line so that no prefix cache holds them."""
        count = 1 + max(0, int((tokens - self.overhead) / self.tokens_per_line))  # the overhead holds one line
        return f"Stock list {secrets.token_hex(4)}\n{_lines(count)}"


def tokens_read(probe: Probe, prompt: str, max_tokens: int) -> int:
    """Has the server read the prompt, whatever its task."""
    if probe.endpoint.task == "chat":
        return probe.chat(prompt, max_tokens).prompt_tokens
    return pooling.tokens_read(probe, prompt)


def fitting(probe: Probe, tokens: int) -> int:
    """As many of these prompt tokens as the server's context has room for."""
    context = probe.context_length()
    return min(tokens, max(context - ROOM, context // 2)) if context else tokens


def _lines(count: int) -> str:
    return "".join(LINE.format(number % 100) for number in range(count))
