"""Server-sent events, each with the time at which it arrived."""

import json
from dataclasses import dataclass
from typing import Any

from .outcome import READ_THE_LOG, Failed, quote
from .replies import Completion, optional, reasoning_of, require_ok, shaped_as
from .transport import Exchange

STREAMED = {"stream": True, "stream_options": {"include_usage": True}}


@dataclass(frozen=True)
class Piece:
    """An event that carried text or part of a tool call. With MTP one holds several tokens."""

    seconds: float
    characters: int  # of reasoning and content
    tokens_so_far: int  # 0 unless the server sends `usage` with each event


@dataclass(frozen=True)
class Stream:
    completion: Completion  # its tool calls are in fragments, as they came
    pieces: list[Piece]
    reasoning_tokens: int  # 0 unless `usage` states them
    seconds: float  # of the last event before [DONE]
    done: bool

    @property
    def token_times(self) -> list[float]:
        return [piece.seconds for piece in self.pieces if piece.characters]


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


def stream_of(exchange: Exchange, of_chat: bool = True) -> Stream:
    """Folds the chunks of a chat completion, or of a plain one, into the whole reply."""
    events = events_of(exchange)
    content, reasoning, finish_reason, last = "", "", "", 0.0
    calls: list[Any] = []
    pieces: list[Piece] = []
    usage: dict[str, Any] = {}
    with shaped_as(f"a stream of {'chat ' * of_chat}completion chunks", exchange):
        for seconds, event in events:
            if event is None:
                continue
            last, so_far = seconds, optional(event.get("usage"), dict)
            usage = so_far or usage
            for choice in event["choices"]:
                delta = choice["delta"] if of_chat else {"content": choice["text"]}
                said, thought = optional(delta.get("content"), str), reasoning_of(delta)
                called = optional(delta.get("tool_calls"), list)
                content, reasoning = content + said, reasoning + thought
                calls += called
                finish_reason = optional(choice.get("finish_reason"), str) or finish_reason
                if said or thought or called:
                    pieces.append(Piece(seconds, len(said + thought), optional(so_far.get("completion_tokens"), int)))
        counts = [optional(usage.get(name), int) for name in ("prompt_tokens", "completion_tokens")]
        reasoning_tokens = optional(optional(usage.get("completion_tokens_details"), dict).get("reasoning_tokens"), int)
    completion = Completion(content, reasoning, calls, finish_reason, *counts)
    return Stream(completion, pieces, reasoning_tokens, last, done=events[-1][1] is None)
