"""Counts each name's requests and tokens, in a folder that is in memory. The supervisor takes them to the disk.

Each start of the server writes `usage-DAY-START.json`, which holds its own sums for that day:
`{"format": 1, "model": MODEL, "names": {NAME: {requests, errors, prompt_tokens, completion_tokens, last_used}}}`.
"""

import json
import logging
import os
import re
import secrets
import time
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator
from contextlib import aclosing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .admitting.directions import ElsewhereError

logger = logging.getLogger("vllm.answer_guard")

Results = AsyncGenerator[Any, None]
COUNTS = ("requests", "errors", "prompt_tokens", "completion_tokens")


@dataclass(slots=True)
class Meter:
    """One request's share."""

    prompt_tokens: int = 0
    completion_tokens: int = 0
    unanswered_tokens: int = 0  # of the prompts for which the engine has given no output yet
    failed: bool = False
    is_redirected: bool = False  # then the server that answers it counts it

    def close(self, failed: bool, last_bodies: Iterable[bytes]) -> None:
        self.failed |= failed
        if self.failed:
            return
        self.prompt_tokens += self.unanswered_tokens  # the client left while the engine worked
        if not self.prompt_tokens:  # a beam search, whose reply alone has its usage
            _, found, stated = b"".join(last_bodies).rpartition(b'"usage":{')
            for name in ("prompt_tokens", "completion_tokens") if found else ():
                if number := re.search(rb'"%s":(\d{1,9})' % name.encode(), stated):
                    setattr(self, name, int(number[1]))


current_meter: ContextVar[Meter | None] = ContextVar("current_meter", default=None)


def metered(generate: Callable[..., Results]) -> Callable[..., Results]:
    """Goes around every repair, and so sees the very results from which vLLM makes a reply's `usage`."""

    def generate_and_count(prompt: Any, sampling_params: Any, *arguments: Any, **options: Any) -> Results:
        results, meter = generate(prompt, sampling_params, *arguments, **options), current_meter.get()
        if meter is None or sampling_params.output_kind.name == "CUMULATIVE":  # a single step of a beam search
            return results
        return _counted(results, meter, len(prompt.get("prompt_token_ids") or ()))

    return generate_and_count


async def _counted(results: Results, meter: Meter, prompt_length: int) -> Results:
    meter.unanswered_tokens += prompt_length
    is_first = True
    try:
        async with aclosing(results):
            async for result in results:
                if is_first:
                    is_first = False
                    meter.unanswered_tokens -= prompt_length
                    meter.prompt_tokens += len(result.prompt_token_ids or ())  # a repair may have made it longer
                for output in result.outputs:
                    meter.completion_tokens += len(output.token_ids)
                yield result
    except Exception:
        meter.failed = True  # a stream has long since said 200
        raise


class Tally:
    def __init__(self, model: str = "") -> None:
        self._model = model
        self._folder = os.environ.get("RUNTIME_DIRECTORY")
        self._day = self._start = ""
        self._names: dict[str, dict[str, Any]] = {}
        self._warned = False

    @contextmanager
    def counting(self, name: str) -> Iterator[None]:
        """Around one request."""
        meter = Meter()
        token = current_meter.set(meter)
        try:
            yield
        except Exception as error:
            meter.failed, meter.is_redirected = True, isinstance(error, ElsewhereError)
            raise
        finally:
            current_meter.reset(token)
            if not meter.is_redirected:
                self._add(name, meter)

    def _add(self, name: str, meter: Meter) -> None:
        now = time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime())
        if now[:10] != self._day:
            # A new name for the file too, since a clock that is set back returns to a day that already has one.
            self._day, self._names, self._start = now[:10], {}, secrets.token_hex(6)
        sums = self._names.setdefault(name, dict.fromkeys(COUNTS, 0))
        for count, more in zip(COUNTS, (1, meter.failed, meter.prompt_tokens, meter.completion_tokens), strict=True):
            sums[count] += more
        sums["last_used"] = now
        if self._folder:
            self._save(Path(self._folder))

    def _save(self, folder: Path) -> None:
        draft = folder / "usage.new"
        try:
            draft.write_text(json.dumps({"format": 1, "model": self._model, "names": self._names}))
            draft.replace(folder / f"usage-{self._day}-{self._start}.json")
        except OSError as error:
            if not self._warned:
                logger.warning("Usage is not recorded until this can be written again: %s", error)
            self._warned = True
