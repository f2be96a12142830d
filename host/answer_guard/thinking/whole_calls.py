"""Mends a run in which a budget forced the closing tag into the wrong place, by a second run from there.

vLLM's own tracker of budgets forces the tag into a call that began inside the thought, and into an answer that names
`<think>`. The tag and all that follows it are then taken back. With either tracker, vLLM starts the request's grammar
at a `<tool_call>` that no call follows, and the grammar then rejects the tag. It starts afresh after the tag.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from ..calls.prose import Calls
from .budget import GRACE, OUT_OF_REACH
from .prompts import Prompt, ThinkTags
from .sequels import Cut, Results, Run, sequel_params


class TagWatch:
    """Follows one run's output up to a forced closing tag that may be in the wrong place."""

    def __init__(self, tags: ThinkTags, prompt: list[int], budget: int) -> None:
        tag, following = tags.last_tag(prompt)
        self.thought_in_prompt = tags.open_thought(prompt)
        self.in_answer = tag == tags.end
        self._tags, self._budget = tags, budget
        self._due = budget - following if tag == tags.start else None  # the place from which the tag is forced
        self._only_words = {tags.start, tags.end}.isdisjoint

    def doubtful_tag(self, earlier: list[int], piece: Any) -> int | None:
        """The tag's place in this piece, which follows the `earlier` tokens."""
        for place, token in enumerate(() if self._only_words(piece.token_ids) else piece.token_ids):
            written = len(earlier) + place
            if token == self._tags.start and self._due is None:
                self._due = written + 1 + self._budget
            elif token == self._tags.end:
                before = [*self.thought_in_prompt, *earlier, *piece.token_ids[:place]]
                if self._due is not None and written >= self._due and (self.in_answer or self._tags.call in before):
                    return place
                self.accept_tag()
        return None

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

    def __call__(self, prompt: Prompt, params: Any, **options: Any) -> Results:
        watch = TagWatch(self.tags, prompt["prompt_token_ids"], params.thinking_token_budget)
        run = Run(self.engine, prompt, params)

        def find_cut(piece: Any) -> Cut | None:
            place = watch.doubtful_tag(run.tokens, piece)
            if place is None:
                return None
            mend = self._mend(watch, [*run.tokens, *piece.token_ids[:place]], params)
            if mend is None:
                watch.accept_tag()
                return None
            keeps_tag = mend.structured_outputs is not None
            return Cut(place + keeps_tag, replace(self, grace=0), mend, options | {"reasoning_ended": True})

        return run.follow(self.generate(prompt, params, **options), find_cut)

    def _mend(self, watch: TagWatch, written: list[int], params: Any) -> Any:
        """The second run's parameters, or None if the tag is in its right place."""
        tokens = [*watch.thought_in_prompt, *written]
        thought = self.tags.read_thought(tokens, self.calls, self.engine.renderer.tokenizer)
        mend = sequel_params(params, max_tokens=params.max_tokens, min_tokens=0)
        if watch.in_answer or thought.called:
            # A grammar cannot resume in the middle. The finished response is still checked against its schemas.
            mend.thinking_token_budget, mend.structured_outputs = OUT_OF_REACH, None
            return mend if self.vllm_tracks else None
        if params.structured_outputs is not None:
            return mend
        mend.thinking_token_budget += self.grace
        return mend if thought.may_be_calling and self.grace else None
