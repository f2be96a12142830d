"""Takes one sample: from the server as clients meet it, or from the raw model behind it."""

import time
from collections.abc import Sequence
from concurrent.futures import wait
from dataclasses import dataclass
from itertools import accumulate, pairwise

from checks import threads
from checks.events import stream_of
from checks.outcome import READ_THE_LOG, Failed, Json, quote
from checks.probe import CHAT, Probe
from checks.replies import NO_SUCH_ROUTE, body_of, shaped_as
from checks.transport import Exchange
from sparkwright.errors import BadInput
from sparkwright.measure.ladder.run_file import Sample, Setup
from sparkwright.measure.ladder.tasks import TASKS

# Streamed, so that no proxy takes an hour of thought for a dead connection, and with a running count of tokens.
COUNTED = {"stream": True, "stream_options": {"include_usage": True, "continuous_usage_stats": True}}
OPEN, CLOSE = "<think>", "</think>"
KEPT_CHARS = 1000
A_WEEK = 7 * 24 * 3600


@dataclass(frozen=True)
class Reply:
    reasoning: str
    answer: str
    out_of_tokens: bool
    reasoning_tokens: int
    estimated: bool
    completion_tokens: int
    seconds: float


def take(probe: Probe, setup: Setup, task: str, effort: str, patience: float) -> Sample:
    reply = ask(probe, TASKS[task].prompt, effort, setup.max_tokens, setup.raw, patience)
    fault = None
    if reply.answer.strip():
        fault = "was cut off by max_tokens" if reply.out_of_tokens else TASKS[task].fault(reply.answer)
    return Sample(
        task=task,
        effort=effort,
        outcome="empty" if not reply.answer.strip() else "wrong" if fault else "passed",
        fault=fault and _end(fault),
        out_of_tokens=reply.out_of_tokens,
        reasoning_tokens=reply.reasoning_tokens,
        estimated=reply.estimated,
        completion_tokens=reply.completion_tokens,
        seconds=round(reply.seconds, 3),
        reasoning_end=_end(reply.reasoning),
        answer_end=_end(reply.answer),
    )


def ask(probe: Probe, prompt: str, effort: str, max_tokens: int, raw: bool, patience: float) -> Reply:
    # No sampling of our own: greedy decoding makes Qwen3.8 answer empty.
    body = probe.chat_body(prompt, max_tokens, reasoning_effort=effort)
    if not raw:
        return _read(_send(probe, CHAT, body | COUNTED, patience), thinking=None)
    # The guard leaves /v1/completions alone, so the prompt that chat would build is sent there.
    rendered = probe.send(f"{CHAT}/render", body)
    if rendered.status in NO_SUCH_ROUTE:
        raise BadInput(f"--raw needs vLLM's {CHAT}/render. Leave it out: a server without the guard is raw already.")
    with shaped_as("a rendered prompt", rendered):
        tokens = body_of(rendered)["token_ids"]
    spelled = probe.send("/detokenize", {"model": probe.model, "tokens": tokens})
    with shaped_as("the prompt's text", spelled):
        thinking = body_of(spelled)["prompt"].rstrip().endswith(OPEN)
    body = {"model": probe.model, "prompt": tokens, "max_tokens": max_tokens}
    return _read(_send(probe, "/v1/completions", body | COUNTED, patience), thinking)


def _send(probe: Probe, path: str, body: Json, patience: float) -> Exchange:
    """Only silence is limited, since a deadline for the whole reply would drop the longest thoughts."""
    reply = threads.start(lambda: probe.send(path, body, patience=A_WEEK))
    heard, when = 0, time.monotonic()
    while not wait([reply], min(patience, 5)).done:
        if (chunks := sum(len(exchange.chunks) for exchange in probe.exchanges)) > heard:
            heard, when = chunks, time.monotonic()
        elif time.monotonic() - when >= patience:
            raise Failed(
                f"POST {path} was silent for {patience:g} s",
                expected="a stream of tokens",
                cause="the engine hangs, the connection is dead, or the request waits behind others",
                remedy=f"{READ_THE_LOG}; if it is only busy, lower --jobs or raise --patience",
            )
    return reply.result()


def _read(exchange: Exchange, thinking: bool | None) -> Reply:
    """`thinking` says how a raw completion begins. It is None for chat, where the server tells the parts apart."""
    stream = stream_of(exchange, of_chat=thinking is None)
    reasoning, answer = stream.completion.reasoning, stream.completion.content
    finish, total = stream.completion.finish_reason, stream.completion.completion_tokens
    if finish not in ("stop", "length") or total < 1:
        raise Failed(
            f"the stream from {exchange.label} ended with finish_reason {quote(finish)} and {total} tokens",
            expected="finish_reason 'stop' or 'length', and `usage`",
            cause="the server stopped during the request, or sends no `usage` in streams",
            remedy=READ_THE_LOG,
        )
    if thinking or (thinking is False and answer.lstrip().startswith(OPEN)):
        reasoning, _, answer = answer.partition(CLOSE)
    pieces = [piece for piece in stream.pieces if piece.characters]
    counted = all(piece.tokens_so_far for piece in pieces)
    characters = accumulate(piece.characters for piece in pieces)
    counts = [piece.tokens_so_far if counted else total * n / len(pieces) for n, piece in enumerate(pieces, 1)]
    tokens = stream.reasoning_tokens or _tokens_up_to(len(reasoning), list(zip(characters, counts, strict=True)))
    estimated = bool(reasoning) and not (stream.reasoning_tokens or counted)
    reasoning, answer = exchange.hide_key(reasoning), exchange.hide_key(answer)
    return Reply(reasoning, answer, finish == "length", tokens, estimated, total, exchange.seconds)


def _tokens_up_to(place: int, marks: Sequence[tuple[int, float]]) -> int:
    """`marks` are the characters and tokens so far, after each piece. A piece that spans `place` is split by length."""
    for (start, before), (end, after) in pairwise([(0, 0.0), *marks]):
        if place <= end:
            return max(0, round(before + (after - before) * (place - start) / (end - start)))
    return 0


def _end(text: str) -> str:
    return text[-KEPT_CHARS:].encode(errors="replace").decode()
