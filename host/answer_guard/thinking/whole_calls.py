"""Mends a run in which a budget forced the closing tag into the wrong place, by a second run from there.

vLLM's own tracker of budgets forces the tag into a call that began inside the thought, and into an answer that names
`<think>`. The tag and all that follows it are then taken back. With either tracker, vLLM starts the request's grammar
at any mention of `<tool_call>`, and the grammar then rejects the tag. It starts afresh after the tag.
"""

from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Any

from ..calls.prose import Calls, Thought
from .budget import GRACE, OUT_OF_REACH
from .prompts import Prompt, ThinkTags, extended, renew_media
from .sequels import Results, continuation, sequel_params

HALF_A_CHARACTER = "\ufffd"


class TagWatch:
    """Follows one run's output up to a forced closing tag that may be in the wrong place."""

    def __init__(self, tags: ThinkTags, prompt: list[int], budget: int) -> None:
        tag, following = tags.last_tag(prompt)
        self.thought_in_prompt = prompt[len(prompt) - following :] if tag == tags.start else []
        self.tokens: list[int] = []
        self.characters = 0  # of the pieces before the one that holds the tag
        self.in_answer = tag == tags.end
        self._tags, self._budget = tags, budget
        self._due = budget - following if tag == tags.start else None  # the place from which the tag is forced
        self._only_words = {tags.start, tags.end}.isdisjoint

    def doubtful_tag(self, piece: Any) -> int | None:
        """The tag's place in this piece."""
        for place, token in enumerate(() if self._only_words(piece.token_ids) else piece.token_ids):
            written = len(self.tokens) + place
            if token == self._tags.start and self._due is None:
                self._due = written + 1 + self._budget
            elif token == self._tags.end:
                before = [*self.thought_in_prompt, *self.tokens, *piece.token_ids[:place]]
                if self._due is not None and written >= self._due and (self.in_answer or self._tags.call in before):
                    return place
                self.accept_tag()
        return None

    def pass_on(self, piece: Any) -> None:
        self.tokens += piece.token_ids
        self.characters += len(piece.text)

    def accept_tag(self) -> None:
        self._due, self.in_answer = None, True


@dataclass(frozen=True)
class WholeCalls:
    generate: Callable[..., Results]
    engine: Any
    tags: ThinkTags
    calls: Calls
    vllm_tracks: bool
    grace: int = GRACE

    async def __call__(self, prompt: Prompt, params: Any, **options: Any) -> Results:
        watch = TagWatch(self.tags, prompt["prompt_token_ids"], params.thinking_token_budget)
        async with aclosing(self.generate(prompt, params, **options)) as run:
            async for first in run:
                piece = first.outputs[0]
                if (place := watch.doubtful_tag(piece)) is not None:
                    if mend := self._mend(watch, piece.token_ids[:place], params):
                        break
                    watch.accept_tag()
                watch.pass_on(piece)
                yield first
            else:
                return
        keeps_tag = mend.structured_outputs is not None
        piece.token_ids = piece.token_ids[: place + keeps_tag]
        if piece.logprobs:
            piece.logprobs = piece.logprobs[: len(piece.token_ids)]
        written = [*watch.tokens, *piece.token_ids]
        kept, text = self._whole_characters(written, params)
        piece.text = text[watch.characters :]
        longer = extended(prompt, kept)
        room = params.max_tokens - len(written)
        goes_on = room > 0 and renew_media(longer, self.engine.renderer.mm_processor_cache)
        piece.finish_reason, piece.stop_reason, first.finished = None if goes_on else "length", None, not goes_on
        yield first
        if not goes_on:
            return
        sequel = sequel_params(mend, max_tokens=room, min_tokens=max(0, params.min_tokens - len(written)))
        async with aclosing(replace(self, grace=0)(longer, sequel, **options | {"reasoning_ended": True})) as run:
            async for result in run:
                yield continuation(first, result)

    def _mend(self, watch: TagWatch, latest: list[int], params: Any) -> Any:
        """The second run's parameters, or None if the tag is in its right place."""
        thought = Thought(self.calls, self.tags.end_text)
        thought.read(self.engine.renderer.tokenizer.decode([*watch.thought_in_prompt, *watch.tokens, *latest]))
        mend = sequel_params(params, max_tokens=params.max_tokens, min_tokens=0)
        if watch.in_answer or thought.called:
            # A grammar cannot resume in the middle. The finished response is still checked against its schemas.
            mend.thinking_token_budget, mend.structured_outputs = OUT_OF_REACH, None
            return mend if self.vllm_tracks else None
        if params.structured_outputs is not None:
            return mend
        mend.thinking_token_budget += self.grace
        return mend if thought.may_be_calling and self.grace else None

    def _whole_characters(self, tokens: list[int], params: Any) -> tuple[list[int], str]:
        """The tag may have come between the tokens of one character, which the second run then writes again."""
        decode = self.engine.renderer.tokenizer.decode
        kept = list(tokens)
        while decode(kept[-4:]).endswith(HALF_A_CHARACTER):  # a character has four tokens at most
            kept.pop()
        return kept, decode(kept, skip_special_tokens=params.skip_special_tokens)
