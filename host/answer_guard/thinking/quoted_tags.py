"""Keeps a request's grammar out of a thought that only quotes the tag of a call.

vLLM starts the grammar at any `<tool_call>`, so the model would have to answer, or call, in the middle of its sentence.
The rest of such a thought is therefore a run without the grammar, and the answer is a run with it.
"""

from collections.abc import Callable
from contextlib import aclosing
from copy import copy
from dataclasses import dataclass
from typing import Any

from vllm.sampling_params import RequestOutputKind

from ..calls.prose import Calls, Thought
from .prompts import Prompt, ThinkTags
from .sequels import Results, Run, continuation


@dataclass(frozen=True)
class QuotedTags:
    generate: Callable[..., Results]
    engine: Any
    tags: ThinkTags
    calls: Calls

    def __call__(self, prompt: Prompt, params: Any, **options: Any) -> Results:
        if options.get("reasoning_ended") or params.structured_outputs is None:
            return self.generate(prompt, params, **options)
        return self._from_the_thought(prompt, params, options)

    async def _from_the_thought(self, prompt: Prompt, params: Any, options: dict[str, Any]) -> Results:
        prefilled = self.tags.open_thought(prompt["prompt_token_ids"])
        is_free = self.tags.call in prefilled
        run = Run(self.engine, prompt, params)
        async with aclosing(self.generate(prompt, _free(params) if is_free else params, **options)) as results:
            async for first in results:
                piece = first.outputs[0]
                awaited = self.tags.end if is_free else self.tags.call
                if awaited in piece.token_ids:
                    place = piece.token_ids.index(awaited)
                    thought = self._thought([*prefilled, *run.tokens, *piece.token_ids[:place]])
                    if thought.is_open and (is_free or thought.is_quoting or self.calls is Calls.NONE):
                        break
                run.pass_on(piece)
                yield first
            else:
                return
        longer = run.break_off(first, keep=place + 1)
        yield first
        if longer is None:
            return
        sequel = self(longer, run.for_the_rest(params), **options | {"reasoning_ended": is_free})
        async with aclosing(sequel) as results:
            async for result in results:
                yield continuation(first, result)

    def _thought(self, tokens: list[int]) -> Thought:
        thought = Thought(self.calls, self.tags.end_text)
        thought.read(self.engine.renderer.tokenizer.decode(tokens))
        return thought


def _free(params: Any) -> Any:
    """In steps, so that the run can be broken off as soon as the thought ends."""
    free = copy(params)
    free.structured_outputs, free.output_kind = None, RequestOutputKind.DELTA
    return free
