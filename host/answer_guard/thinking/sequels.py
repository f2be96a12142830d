"""A second run of the engine, which the client sees as the rest of the first."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from copy import copy
from dataclasses import dataclass
from typing import Any

from .prompts import Prompt, extended, renew_media

Results = AsyncGenerator[Any, None]
HALF_A_CHARACTER = "\ufffd"


@dataclass(frozen=True)
class Cut:
    """Where to break a run off, and how its sequel goes on."""

    keep: int  # how many tokens of the latest piece stay
    generate: Callable[..., Results]
    params: Any
    options: dict[str, Any]


class Run:
    """What the client has had of one run, so that the run can be broken off and a sequel go on from there."""

    def __init__(self, engine: Any, prompt: Prompt, params: Any) -> None:
        self.tokens: list[int] = []
        self._characters = 0
        self._renderer, self._prompt, self._params = engine.renderer, prompt, params

    async def follow(self, results: Results, find_cut: Callable[[Any], Cut | None]) -> Results:
        """The run's results up to the first piece that is cut, and then those of the sequel."""
        async with aclosing(results):
            async for first in results:
                piece = first.outputs[0]
                if cut := find_cut(piece):
                    break
                self.tokens += piece.token_ids
                self._characters += len(piece.text)
                yield first
            else:
                return
        longer = self._break_off(first, cut.keep)
        yield first
        if longer is None:
            return
        async with aclosing(cut.generate(longer, self._for_the_rest(cut.params), **cut.options)) as sequel:
            async for result in sequel:
                yield continuation(first, result)

    def _break_off(self, result: Any, keep: int) -> Prompt | None:
        """Cut the latest result down to `keep` tokens. Gives the sequel's prompt, or None if there can be none."""
        piece = result.outputs[0]
        piece.token_ids = piece.token_ids[:keep]
        if piece.logprobs:
            piece.logprobs = piece.logprobs[:keep]
        self.tokens += piece.token_ids
        kept, text = self._whole_characters()
        piece.text = text[self._characters :]
        longer = extended(self._prompt, kept)
        has_room = len(self.tokens) < self._params.max_tokens
        goes_on = has_room and renew_media(longer, self._renderer.mm_processor_cache)
        piece.finish_reason, piece.stop_reason, result.finished = None if goes_on else "length", None, not goes_on
        return longer if goes_on else None

    def _for_the_rest(self, params: Any) -> Any:
        spent = len(self.tokens)
        least = max(0, self._params.min_tokens - spent)
        return sequel_params(params, max_tokens=self._params.max_tokens - spent, min_tokens=least)

    def _whole_characters(self) -> tuple[list[int], str]:
        """The cut may have come between the tokens of one character, which the sequel then writes again."""
        decode = self._renderer.tokenizer.decode
        kept = list(self.tokens)
        while decode(kept[-4:]).endswith(HALF_A_CHARACTER):  # a character has four tokens at most
            kept.pop()
        return kept, decode(kept, skip_special_tokens=self._params.skip_special_tokens)


def sequel_params(params: Any, *, max_tokens: int, min_tokens: int) -> Any:
    """The sequel finds the first run's prompt in the prefix cache."""
    sequel = copy(params)
    sequel.max_tokens, sequel.min_tokens = max_tokens, min_tokens
    sequel.prompt_logprobs, sequel.skip_reading_prefix_cache = None, False
    return sequel


def continuation(first: Any, result: Any) -> Any:
    """A result of the sequel, whose usage describes the client's prompt and not the longer one."""
    continued = copy(first)
    continued.outputs, continued.prompt_logprobs, continued.finished = result.outputs, None, result.finished
    return continued
