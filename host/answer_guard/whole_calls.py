"""Keeps a tool call whole under vLLM's own tracker of budgets, which can force the closing tag into its arguments.

The tag and all that follows it are taken back, and a second run with no budget finishes the call. The same goes
for a tag just after the call, since the model may answer that by calling again.
"""

from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any

from .budget import OUT_OF_REACH
from .prompts import Prompt, ThinkTags, extended, renew_media
from .sequels import Results, continuation, sequel_params

HALF_A_CHARACTER = "\ufffd"


class CallWatch:
    """Follows one run's output up to a closing tag that follows the start of a call."""

    def __init__(self, tags: ThinkTags) -> None:
        self.tokens: list[int] = []
        self.characters = 0  # of the pieces before the one that holds the tag
        self.in_call = False
        self._called = False
        self._tags = tags
        self._only_words = {tags.end, tags.call, tags.call_end}.isdisjoint

    def late_tag(self, piece: Any) -> int | None:
        """The tag's place in this piece."""
        for place, token in enumerate(() if self._only_words(piece.token_ids) else piece.token_ids):
            if token == self._tags.end and self._called:
                self.tokens += piece.token_ids[:place]
                return place
            if token in (self._tags.call, self._tags.call_end):
                self.in_call = token == self._tags.call
                self._called |= self.in_call
        self.tokens += piece.token_ids
        self.characters += len(piece.text)
        return None


@dataclass(frozen=True)
class WholeCalls:
    generate: Callable[..., Results]
    engine: Any
    tags: ThinkTags

    async def __call__(self, prompt: Prompt, params: Any, **options: Any) -> Results:
        watch = CallWatch(self.tags)
        async with aclosing(self.generate(prompt, params, **options)) as run:
            async for first in run:
                if (place := watch.late_tag(first.outputs[0])) is not None:
                    break
                yield first
            else:
                return
        piece = first.outputs[0]
        kept, text = self._whole_characters(watch.tokens, params)
        piece.text, piece.token_ids = text[watch.characters :], piece.token_ids[:place]
        if piece.logprobs:
            piece.logprobs = piece.logprobs[:place]
        longer = extended(prompt, kept)
        # A grammar would start afresh in the middle of the call. The response then ends here, as if cut off.
        goes_on = params.structured_outputs is None and renew_media(longer, self.engine.renderer.mm_processor_cache)
        ending = "length" if watch.in_call else "stop"
        piece.finish_reason, piece.stop_reason, first.finished = None if goes_on else ending, None, not goes_on
        yield first
        if not goes_on:
            return
        used = len(watch.tokens)
        sequel = sequel_params(params, max_tokens=params.max_tokens - used, min_tokens=max(0, params.min_tokens - used))
        sequel.thinking_token_budget = OUT_OF_REACH
        async with aclosing(self.generate(longer, sequel, **options)) as run:
            async for result in run:
                yield continuation(first, result)

    def _whole_characters(self, tokens: list[int], params: Any) -> tuple[list[int], str]:
        """The tag may have come between the tokens of one character, which the second run then writes again."""
        decode = self.engine.renderer.tokenizer.decode
        kept = list(tokens)
        while decode(kept[-4:]).endswith(HALF_A_CHARACTER):  # a character has four tokens at most
            kept.pop()
        return kept, decode(kept, skip_special_tokens=params.skip_special_tokens)
