"""Beam search picks its own tokens, so no budget can end its thought. It gets a prompt with the thought closed."""

from collections.abc import Callable
from typing import Any

from ..exchange import current_exchange
from ..metrics import count
from .budget import UNLIMITED
from .prompts import Prompt, ThinkTags, extended


def without_thought(beam_search: Callable[..., Any], tags: ThinkTags, context: int) -> Callable[..., Any]:
    def search(prompt: Prompt, params: Any, **options: Any) -> Any:
        exchange = current_exchange.get()
        tokens = prompt.get("prompt_token_ids") or []
        tag, _ = tags.last_tag(tokens)
        room = context - len(tokens) - len(tags.closing)
        if exchange is not None and exchange.asked_budget != UNLIMITED and tag is not None and room > 0:
            if tag == tags.start:
                prompt, params.max_tokens = extended(prompt, tags.closing), min(params.max_tokens, room)
                count("budget")
            exchange.tell_parsers(thinking=False)
        return beam_search(prompt=prompt, params=params, **options)

    return search
