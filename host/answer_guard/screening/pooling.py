"""Checks and counts each text on its way to the engine of an embedder or a reranker."""

from collections.abc import AsyncGenerator, Callable
from typing import Any

from ..replying.outlet import current_outlet
from ..replying.refusals import bad_request
from ..usage import current_meter
from . import refusing
from .sampling import CHARACTERS

Results = AsyncGenerator[Any, None]


def screened(engine: Any) -> Callable[..., Results]:
    encode, vocabulary = engine.encode, engine.model_config.get_vocab_size()

    def screen_and_encode(prompt: Any, pooling_params: Any, request_id: str, **options: Any) -> Results:
        outlet, meter, tokens = current_outlet.get(), current_meter.get(), prompt.get("prompt_token_ids") or []
        assert outlet and meter
        outlet.expect_prompt()
        with refusing():
            if tokens and not 0 <= min(tokens) <= max(tokens) < vocabulary:
                raise bad_request(f"A token id is outside this model's vocabulary, 0 to {vocabulary - 1}.")
            if max(len(request_id), len(prompt.get("cache_salt") or "")) > CHARACTERS:
                raise bad_request(f"`request_id` and `cache_salt` may hold up to {CHARACTERS:,} characters.")
        outlet.accept_prompt()
        meter.unanswered_tokens += len(tokens)  # they count unless the request fails
        results: Results = encode(prompt, pooling_params, request_id, **options)
        return results

    return screen_and_encode
