"""Keeps a request's grammar out of a thought that only quotes the tag of a call.

vLLM starts the grammar at any `<tool_call>`, so the model would have to answer, or call, in the middle of its sentence.
The rest of such a thought is therefore a run without the grammar, and the answer is a run with it.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from typing import Any

from vllm.sampling_params import RequestOutputKind

from ..calls.prose import Calls
from .prompts import Prompt, ThinkTags
from .sequels import Cut, Results, Run


@dataclass(frozen=True)
class QuotedTags:
    generate: Callable[..., Results]
    engine: Any
    tags: ThinkTags
    calls: Calls

    def __call__(self, prompt: Prompt, params: Any, **options: Any) -> Results:
        if options.get("reasoning_ended") or params.structured_outputs is None:
            return self.generate(prompt, params, **options)
        prefilled = self.tags.open_thought(prompt["prompt_token_ids"])
        is_free = self.tags.call in prefilled
        awaited = self.tags.end if is_free else self.tags.call
        run = Run(self.engine, prompt, params)

        def find_cut(piece: Any) -> Cut | None:
            if awaited not in piece.token_ids:
                return None
            place = piece.token_ids.index(awaited)
            before = [*prefilled, *run.tokens, *piece.token_ids[:place]]
            thought = self.tags.read_thought(before, self.calls, self.engine.renderer.tokenizer)
            if thought.is_open and (is_free or thought.is_quoting or self.calls is Calls.NONE):
                return Cut(place + 1, self, params, options | {"reasoning_ended": is_free})
            return None

        return run.follow(self.generate(prompt, _free(params) if is_free else params, **options), find_cut)


def _free(params: Any) -> Any:
    """In steps, so that the run can be broken off as soon as the thought ends."""
    free = copy(params)
    free.structured_outputs, free.output_kind = None, RequestOutputKind.DELTA
    return free
