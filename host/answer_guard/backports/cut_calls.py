"""A choice that ran out of tokens says `length`. vLLM says `tool_calls` once a call has begun, however it ended."""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

Stream = AsyncGenerator[Any, None]


def report_cut_calls(handler: Any) -> None:
    """/v1/messages is made from these replies, and so says `max_tokens`."""
    whole, stream = handler.chat_completion_full_generator, handler.chat_completion_stream_generator

    async def whole_reply(request: Any, results: Stream, *args: Any, **options: Any) -> Any:
        cut: set[int] = set()
        reply = await whole(request, _noting(cut, results), *args, **options)
        for choice in getattr(reply, "choices", ()):  # an error has none
            if choice.index in cut:
                choice.finish_reason = "length"
        return reply

    def streamed_reply(request: Any, results: Stream, *args: Any, **options: Any) -> Any:
        if request.tool_choice == "none":
            return stream(request, results, *args, **options)
        cut: set[int] = set()
        return _corrected(cut, stream(request, _noting(cut, results), *args, **options))

    handler.chat_completion_full_generator, handler.chat_completion_stream_generator = whole_reply, streamed_reply


async def _noting(cut: set[int], results: Stream) -> Stream:
    async with aclosing(results):
        async for result in results:
            for output in result.outputs:
                if output.finish_reason == "length":
                    cut.add(output.index)
            yield result


async def _corrected(cut: set[int], events: Stream) -> Stream:
    async with aclosing(events):
        async for event in events:
            if cut and '"finish_reason":"tool_calls"' in event:
                chunk = json.loads(event.removeprefix("data: "))
                for choice in chunk["choices"]:
                    if choice["index"] in cut:
                        choice["finish_reason"] = "length"
                event = f"data: {json.dumps(chunk, separators=(',', ':'))}\n\n"
            yield event
