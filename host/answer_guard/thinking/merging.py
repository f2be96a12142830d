"""Puts the results of several choices into one stream, and a stream into one result."""

from contextlib import aclosing
from copy import copy
from typing import Any

from vllm.utils.async_utils import merge_async_iterators

from .choice import Choice, Turn
from .sequels import Results


async def several_choices(turn: Turn, params: Any) -> Results:
    """Run each of `n` choices on its own, seeded as vLLM would, since each may need its own repair."""
    runs = []
    for index in range(params.n):
        single = copy(params)
        single.n, single.seed = 1, None if params.seed is None else params.seed + index
        runs.append(Choice(turn, single).results())
    async with aclosing(merge_async_iterators(*runs)) as merged:
        async for index, result in merged:
            result.outputs[0].index = index
            yield result


async def joined(results: Results, lead: str) -> Results:
    """The single result that a request without streaming expects."""
    async with aclosing(results):
        whole = await anext(results)
        async for result in results:
            whole.add(result, aggregate=True)
    whole.outputs.sort(key=lambda output: output.index)
    for output in whole.outputs:
        output.text = lead + output.text
    whole.finished = True
    yield whole
