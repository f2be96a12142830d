"""Sends a workload's requests as clients would: at the server's own sampling, and each to its natural end.

vLLM's own benchmark cannot do this. Its files hold bare prompts, with no turns or tools, and it reads no answer.
"""

import secrets
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from checks import threads
from checks.events import STREAMED, events_of, stream_of
from checks.outcome import Failed, Json
from checks.probe import CHAT, GENERATION_SECONDS
from checks.replies import shaped_as
from checks.transport import Exchange
from sparkwright.measure.bench import WORKLOAD_OUTPUT_TOKENS, client
from sparkwright.measure.bench.cells import Measured, Timing
from sparkwright.measure.bench.workloads import LIMITS, Workload
from sparkwright.measure.sources import Server

NAME = "sparkwright's client, with real text at the server's own sampling"


class Request(NamedTuple):
    place: str
    body: Json


@dataclass(frozen=True)
class Replayed(Measured):
    contents: list[str]  # of each reply, in the order of the requests, as the timings are


def requests_of(workload: Workload, first: int, count: int, output_tokens: int | None = None) -> Iterator[Request]:
    """Goes round the workload. Each lap has its own salt, so the cache holds only what its requests really share."""
    salt = secrets.token_hex(16)
    for number in range(count):
        lap, index = number // len(workload.requests), (first + number) % len(workload.requests)
        written = workload.requests[index]
        limit = output_tokens or next(filter(None, map(written.get, LIMITS)), WORKLOAD_OUTPUT_TOKENS)
        body = {name: value for name, value in written.items() if name not in LIMITS}
        yield Request(workload.places[index], body | {"max_tokens": limit, "cache_salt": f"{salt}{lap}"})


def measure(server: Server, requests: Sequence[Request], streams: int, deadline: float | None = None) -> Replayed:
    """Each stream takes the next request as soon as it is free. Those that the deadline cuts off count as failed."""
    waiting, model = iter(enumerate(requests)), server.probe().model

    def send(request: Request) -> Exchange | Failed:
        patience = max(deadline - time.monotonic(), 0.001) if deadline else GENERATION_SECONDS
        try:
            return server.probe().send(CHAT, request.body | {"model": model, **STREAMED}, patience=patience)
        except Failed as failure:
            return failure

    before, began = client.metrics(server), time.monotonic()
    sent = dict(chain(*threads.each(lambda _: [(number, send(each)) for number, each in waiting], range(streams))))
    seconds = time.monotonic() - began  # replies are read only now, so that reading delays no other stream
    timings, contents = zip(*(_read(sent[number], each.place) for number, each in enumerate(requests)), strict=True)
    return Replayed(seconds, list(timings), before, client.metrics(server), list(contents))


def _read(sent: Exchange | Failed, place: str) -> tuple[Timing, str]:
    try:
        if isinstance(sent, Failed):
            raise sent
        stream, events = stream_of(sent), [(at, event) for at, event in events_of(sent) if event]
        with shaped_as("a stream of chat completion chunks", sent):
            calls = [at for at, event in events for choice in event["choices"] if choice["delta"].get("tool_calls")]
    except Failed as failure:
        return Timing(error=f"{place}: {failure.got}"), ""
    reply, end = stream.completion, events[-1][0] if events else 0
    if reply.finish_reason not in ("stop", "length", "tool_calls") or not reply.completion_tokens:
        return Timing(error=f"{place}: the stream ended without a finish reason or `usage`: {reply}"), ""
    first, is_empty = min([*stream.token_times, *calls, end]), not (reply.answered or calls)
    return Timing(reply.prompt_tokens, reply.completion_tokens, first, end - first, empty=is_empty), reply.content
