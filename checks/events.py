"""Server-sent events, each with the time at which it arrived."""

import json
from dataclasses import dataclass
from typing import Any

from .outcome import READ_THE_LOG, Failed, quote
from .replies import Completion, optional, reasoning_of, require_ok, shaped_as
from .transport import Exchange

STREAMED = {"stream": True, "stream_options": {"include_usage": True}}


@dataclass(frozen=True)
class Stream:
    completion: Completion
    token_times: list[float]  # of each event that carried text; with MTP one holds several tokens
    done: bool


def events_of(exchange: Exchange) -> list[tuple[float, Any]]:
    """The JSON of each `data:` line; None stands for `[DONE]`."""
    require_ok(exchange)
    events, unfinished = [], b""
    with shaped_as("a stream of JSON events", exchange):
        for seconds, chunk in exchange.chunks:
            *lines, unfinished = (unfinished + chunk).split(b"\n")
            payloads = [line.removeprefix(b"data:").strip() for line in lines if line.startswith(b"data:")]
            events += [(seconds, None if payload == b"[DONE]" else json.loads(payload)) for payload in payloads]
        if not events:
            raise ValueError
        errors = [event["error"] for _, event in events if event is not None and event.get("error")]
    if errors:
        raise Failed(
            f"the stream from {exchange.label} broke off with an error: {quote(exchange.hide_key(str(errors[0])))}",
            expected="a stream that runs to its end",
            cause="the engine failed during the request",
            remedy=READ_THE_LOG,
        )
    return events


def stream_of(exchange: Exchange) -> Stream:
    events = events_of(exchange)
    content, reasoning, finish_reason, times = "", "", "", []
    usage: dict[str, Any] = {}
    with shaped_as("a stream of chat completion chunks", exchange):
        for seconds, event in events:
            if event is None:
                continue
            usage = optional(event.get("usage"), dict) or usage
            for choice in event["choices"]:
                said, thought = optional(choice["delta"].get("content"), str), reasoning_of(choice["delta"])
                content, reasoning = content + said, reasoning + thought
                finish_reason = optional(choice.get("finish_reason"), str) or finish_reason
                if said or thought:
                    times.append(seconds)
        counts = [optional(usage.get(name), int) for name in ("prompt_tokens", "completion_tokens")]
    return Stream(Completion(content, reasoning, [], finish_reason, *counts), times, done=events[-1][1] is None)
