"""A choice that ran out of tokens or met a stop string says so, and its unfinished call does not pass for a whole one.

vLLM says `tool_calls` once a call has begun, and its own parsers close the JSON of whatever arguments they have.
"""

import json
from collections import defaultdict
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any, NamedTuple

from ..calls.marks import TOOL_CALL, TOOL_CALL_END
from ..calls.reading import Reading
from ..exchange import current_exchange


class Cut(NamedTuple):
    reason: str
    finished_calls: int


Stream = AsyncGenerator[Any, None]
Cuts = dict[int, Cut]  # by the index of each choice that was cut off
# Where there is the first, it yields chunks as objects, and each API's stream is made from those.
STREAMERS = ("chat_completion_stream_generator_raw", "chat_completion_stream_generator")


def report_cut_calls(handler: Any) -> None:
    """/v1/messages is made from these replies, and so says `max_tokens`."""
    streamer = next(name for name in STREAMERS if hasattr(handler, name))
    whole, stream = handler.chat_completion_full_generator, getattr(handler, streamer)

    async def whole_reply(request: Any, results: Stream, *args: Any, **options: Any) -> Any:
        cuts: Cuts = {}
        reply = await whole(request, _noting(cuts, results), *args, **options)
        for choice in getattr(reply, "choices", ()):  # an error has none
            if cut := cuts.get(choice.index):
                choice.finish_reason = cut.reason
                del choice.message.tool_calls[cut.finished_calls :]
        return reply

    def streamed_reply(request: Any, results: Stream, *args: Any, **options: Any) -> Any:
        if request.tool_choice == "none":
            return stream(request, results, *args, **options)
        cuts: Cuts = {}
        return _corrected(cuts, stream(request, _noting(cuts, results), *args, **options))

    handler.chat_completion_full_generator = whole_reply
    setattr(handler, streamer, streamed_reply)


async def _noting(cuts: Cuts, results: Stream) -> Stream:
    texts = defaultdict(list)
    async with aclosing(results):
        async for result in results:
            for output in result.outputs:
                texts[output.index].append(output.text)
                if output.finish_reason and (cut := _cut_of(output, "".join(texts[output.index]))):
                    cuts[output.index] = cut
            yield result


def _cut_of(output: Any, text: str) -> Cut | None:
    stop_string = output.stop_reason if isinstance(output.stop_reason, str) else ""
    exchange = current_exchange.get()
    if exchange and exchange.offer:
        reading = Reading(exchange.offer, thinking=exchange.starts_in_thought, call_begun=exchange.call_begun)
        reading.read(text, last=True)
        finished = reading.calls_finished
        is_cut = reading.calls_begun > finished or bool(stop_string and not finished)
    else:
        # Another format's calls, by their tags. The text lacks the stop string, which may be the call's own end.
        finished = (text.removesuffix(stop_string) + stop_string).count(TOOL_CALL_END)
        is_cut = bool(stop_string) and text.count(TOOL_CALL) > finished
    if output.finish_reason == "length":
        return Cut("length", finished)
    return Cut("stop", finished) if is_cut and output.finish_reason == "stop" else None


async def _corrected(cuts: Cuts, events: Stream) -> Stream:
    async with aclosing(events):
        async for event in events:
            if cuts and not isinstance(event, str):
                _cut_off(event, cuts)
            elif cuts and '"finish_reason":"' in event:
                event = _as_cut_off(event, cuts)
            yield event


def _cut_off(chunk: Any, cuts: Cuts) -> None:
    for choice in getattr(chunk, "choices", ()):  # an error has none
        if choice.finish_reason and (cut := cuts.get(choice.index)):
            choice.finish_reason = cut.reason
            choice.delta.tool_calls = [call for call in choice.delta.tool_calls if call.index < cut.finished_calls]


def _as_cut_off(event: str, cuts: Cuts) -> str:
    chunk = json.loads(event.removeprefix("data: "))
    for choice in chunk["choices"]:
        if cut := cuts.get(choice["index"]):
            choice["finish_reason"] = cut.reason
            calls = choice["delta"].pop("tool_calls", [])
            if finished := [call for call in calls if call["index"] < cut.finished_calls]:
                choice["delta"]["tool_calls"] = finished
    return f"data: {json.dumps(chunk, separators=(',', ':'))}\n\n"
