"""Reads and extends the token prompts that vLLM hands its engine."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..calls.prose import Calls, Thought

Prompt = dict[str, Any]


@dataclass(frozen=True)
class ThinkTags:
    start: int
    end: int
    end_text: str
    end_of_turn: int
    blank_line: list[int]
    call: int | None  # may begin a tool call, which ends a thought; None if the model's parser knows no such token

    @property
    def closing(self) -> list[int]:
        """What stands between a thought and its answer."""
        return [self.end, *self.blank_line]

    def last_tag(self, tokens: Sequence[int]) -> tuple[int | None, int]:
        """The last think tag in the turn to be continued, and how many tokens follow it."""
        for following, token in enumerate(reversed(tokens)):
            if token in (self.start, self.end):
                return token, following
            if token == self.end_of_turn:
                break
        return None, 0

    def open_thought(self, tokens: list[int]) -> list[int]:
        """What the turn to be continued holds of a thought that is not closed."""
        tag, following = self.last_tag(tokens)
        return tokens[len(tokens) - following :] if tag == self.start else []

    def read_thought(self, tokens: list[int], calls: Calls, tokenizer: Any) -> Thought:
        thought = Thought(calls, self.end_text)
        thought.read(tokenizer.decode(tokens))
        return thought


def open_thought_length(tokens: list[int], start: int, end: int) -> int | None:
    """How many tokens of an open thought a prompt ends in. Like vLLM's sampler, this looks across turns."""
    for following, token in enumerate(reversed(tokens)):
        if token == start:
            return following
        if token == end:
            break
    return None


def extended(prompt: Prompt, tokens: list[int]) -> Prompt:
    """Images keep their places, since they are recorded as offsets from the start."""
    stale = ("prompt", "prompt_token_offsets", "assistant_tokens_mask", "arrival_time")
    kept = {key: value for key, value in prompt.items() if key not in stale}
    return kept | {"prompt_token_ids": [*prompt["prompt_token_ids"], *tokens]}


def renew_media(prompt: Prompt, cache: Any) -> bool:
    """Whether the prompt's images can be sent to the engine once more.

    The API process mirrors the engine's image cache, and leaves out of a prompt whatever the engine has. So an
    image must still be there, and the mirror must see this use too, or the two would evict different images.
    """
    hashes = [item for items in prompt.get("mm_hashes", {}).values() for item in items]
    if not hashes or cache is None:
        return True
    if not all(cache.is_cached(hashes)):
        return False
    for item in hashes:
        cache.touch_sender_cache_item(item)
    return True
