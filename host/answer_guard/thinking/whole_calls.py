"""Mends a run in which a budget forced the closing tag into the wrong place, by a second run from there.

vLLM's own tracker of budgets forces the tag into a call that began inside the thought, and into an answer that names
`<think>`. The tag and all that follows it are then taken back. With either tracker, vLLM starts the request's grammar
at a `<tool_call>` that no call follows, and the grammar then rejects the tag. It starts afresh after the tag.
"""

from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Any

from ..calls.prose import Calls, Thought
from .budget import GRACE, OUT_OF_REACH
from .prompts import Prompt, ThinkTags
from .sequels import Results, Run, continuation, sequel_params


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

    async def __call__(self, prompt: Prompt, params: Any, **options: Any) -> Results:
        watch = TagWatch(self.tags, prompt["prompt_token_ids"], params.thinking_token_budget)
        run = Run(self.engine, prompt, params)
        async with aclosing(self.generate(prompt, params, **options)) as results:
            async for first in results:
                piece = first.outputs[0]
                if (place := watch.doubtful_tag(run.tokens, piece)) is not None:
                    if mend := self._mend(watch, [*run.tokens, *piece.token_ids[:place]], params):
                        break
                    watch.accept_tag()
                run.pass_on(piece)
                yield first
            else:
                return
        keeps_tag = mend.structured_outputs is not None
        longer = run.break_off(first, keep=place + keeps_tag)
        yield first
        if longer is None:
            return
        sequel = replace(self, grace=0)(longer, run.for_the_rest(mend), **options | {"reasoning_ended": True})
        async with aclosing(sequel) as results:
            async for result in results:
                yield continuation(first, result)

    def _mend(self, watch: TagWatch, written: list[int], params: Any) -> Any:
        """The second run's parameters, or None if the tag is in its right place."""
        thought = Thought(self.calls, self.tags.end_text)
        thought.read(self.engine.renderer.tokenizer.decode([*watch.thought_in_prompt, *written]))
        mend = sequel_params(params, max_tokens=params.max_tokens, min_tokens=0)
        if watch.in_answer or thought.called:
            # A grammar cannot resume in the middle. The finished response is still checked against its schemas.
            mend.thinking_token_budget, mend.structured_outputs = OUT_OF_REACH, None
            return mend if self.vllm_tracks else None
        if params.structured_outputs is not None:
            return mend
        mend.thinking_token_budget += self.grace
        return mend if thought.may_be_calling and self.grace else None
