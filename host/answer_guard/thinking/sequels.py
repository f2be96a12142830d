"""A second run of the engine, which the client sees as the rest of the first."""

from collections.abc import AsyncGenerator
from copy import copy
from typing import Any

Results = AsyncGenerator[Any, None]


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
