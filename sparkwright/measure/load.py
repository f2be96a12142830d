"""The load generator of `bench` and `tune`: sends chat requests in several streams at once, and times the replies."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from checks import threads
from checks.events import STREAMED, stream_of
from checks.metrics import Metrics
from checks.outcome import Failed, Json
from checks.probe import CHAT, GENERATION_SECONDS
from checks.transport import Exchange
from sparkwright.measure.locations import Server


@dataclass(frozen=True)
class Request:
    body: Json
    place: str = ""  # where it was written, for a message about it
    needs_text: bool = False  # whether a reply with no text at all has failed, or is only empty


@dataclass(frozen=True)
class Reply:
    """Tokens are counted from `usage`, because with MTP one streamed event holds several."""

    prompt_tokens: int = 0
    output_tokens: int = 0
    first_token_seconds: float = 0
    decode_seconds: float = 0
    content: str = ""
    empty: bool = False  # it has neither an answer nor a tool call
    error: str = ""


@dataclass(frozen=True)
class Measured:
    streams: int
    seconds: float
    replies: list[Reply]  # in the order of the requests
    before: Metrics
    after: Metrics


def measure(server: Server, requests: Sequence[Request], streams: int, deadline: float | None = None) -> Measured:
    """Each stream takes the next request as soon as it is free. Those that the deadline cuts off count as failed."""
    waiting, model = iter(enumerate(requests)), server.probe().model
    sent: dict[int, Exchange | Failed] = {}

    def stream(_: int) -> None:
        for number, request in waiting:
            sent[number] = _send(server, request.body | {"model": model, **STREAMED}, deadline)

    before, began = _metrics(server), time.monotonic()
    threads.each(stream, range(streams))
    seconds = time.monotonic() - began  # replies are parsed only now, so that parsing delays no stream
    replies = [_reply(request, sent[number]) for number, request in enumerate(requests)]
    return Measured(streams, seconds, replies, before, _metrics(server))


def _send(server: Server, body: Json, deadline: float | None) -> Exchange | Failed:
    patience = max(deadline - time.monotonic(), 0.001) if deadline else GENERATION_SECONDS
    try:
        return server.probe().send(CHAT, body, patience=patience)
    except Failed as failure:
        return failure


def _reply(request: Request, sent: Exchange | Failed) -> Reply:
    if isinstance(sent, Failed):
        return _failed(request, sent.got)
    try:
        stream = stream_of(sent)
    except Failed as failure:
        return _failed(request, failure.got)
    completion = stream.completion
    if completion.finish_reason not in ("stop", "length", "tool_calls") or not completion.completion_tokens:
        return _failed(request, f"the stream ended without a finish reason or `usage`: {completion}")
    if request.needs_text and not stream.token_times:
        return _failed(request, f"the stream ended without text: {completion}")
    first = stream.pieces[0].seconds if stream.pieces else stream.seconds
    return Reply(
        prompt_tokens=completion.prompt_tokens,
        output_tokens=completion.completion_tokens,
        first_token_seconds=first,
        decode_seconds=stream.seconds - first,
        content=completion.content,
        empty=not (completion.answered or completion.tool_calls),
    )


def _failed(request: Request, error: str) -> Reply:
    return Reply(error=f"{request.place}: {error}" if request.place else error)


def _metrics(server: Server) -> Metrics:
    try:
        return Metrics.read(server.probe())
    except Failed:
        return Metrics("")  # the requests themselves will say what is wrong
