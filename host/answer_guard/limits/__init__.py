"""Reads a request's body, and refuses one that would keep the server from its other clients."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..replying.refusals import OVERFLOW, bad_request
from .batches import check_batch
from .counting import holds_more_values
from .fields import check_fields
from .texts import measure

VALUES = 250_000  # besides a context's worth of token ids
CHARACTERS_PER_TOKEN = 16  # prose and code have about four
LEAST_TEXT_LIMIT = 1 << 20
DIGITS = 400  # more than the largest float has. Reading a number takes time in the square of its length
SMALL_BODY = 1 << 16  # read in less time than a thread takes to hand over

Check = Callable[[dict[str, Any]], None]


@dataclass(frozen=True)
class Reading:
    request: dict[str, Any] | None = None  # None if the body is not a JSON object; vLLM tells the client so
    has_media: bool = False


class Limits:
    def __init__(self, context: int, takes_batches: bool = False) -> None:
        self._takes_batches = takes_batches
        self._values = VALUES + context
        self._characters = max(LEAST_TEXT_LIMIT, CHARACTERS_PER_TOKEN * context)

    async def read(self, body: bytes, path: str = "", require_ours: Check = lambda request: None) -> Reading:
        """`require_ours` comes before the limits that depend on the model."""
        if len(body) <= SMALL_BODY:
            return self._read(body, path, require_ours)
        reading = await asyncio.to_thread(self._read, body, path, require_ours)
        await asyncio.sleep(0)  # or the thread's future would keep this copy alive while vLLM parses its own
        return reading

    def _read(self, body: bytes, path: str, require_ours: Check) -> Reading:
        if holds_more_values(body, self._values):
            raise bad_request(f"The request holds over {self._values:,} JSON values, which is this server's limit.")
        try:
            request = json.loads(body, parse_int=_whole_number)
        except (ValueError, RecursionError):
            return Reading()
        if not isinstance(request, dict):
            return Reading()
        require_ours(request)
        characters, has_media = measure(request)
        if self._takes_batches:
            check_batch(path, request, characters)
        check_fields(request)
        if not self._takes_batches and characters > self._characters:
            raise bad_request(
                f"{OVERFLOW}It has {characters:,} characters of text, and this server's limit is {self._characters:,}."
            )
        return Reading(request, has_media)


def _whole_number(digits: str) -> int:
    if len(digits) > DIGITS:
        raise bad_request(f"The request holds a number of over {DIGITS} digits, which is this server's limit.")
    return int(digits)
