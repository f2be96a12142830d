"""Loads an endpoint from here, where there is no vLLM to do it."""

import time
from collections.abc import Generator, Sequence
from itertools import chain

from checks import planted, threads
from checks.events import STREAMED, stream_of
from checks.filler import Filler
from checks.metrics import Metrics
from checks.outcome import Failed
from checks.probe import CHAT
from checks.suite.speed import ESSAY
from checks.transport import Exchange
from sparkwright.measure.bench.cells import Cell, Measured, Timing
from sparkwright.measure.sources import Server

NAME = "sparkwright's client, with prose through chat completions"
# As in the `speed` check: greedy, so that drafts are accepted equally often, and always to the full length.
FIELDS = {"temperature": 0, "ignore_eos": True, **planted.NO_THINKING, **STREAMED}


def measure(server: Server, cells: Sequence[Cell]) -> Generator[Measured, None, None]:
    filler = Filler.measure(server.probe())
    bare = server.probe().chat(filler.text(0) + ESSAY, 1).prompt_tokens - filler.overhead
    for cell in cells:
        yield _cell(server, cell, [filler.text(cell.prompt_tokens - bare) + ESSAY for _ in range(cell.requests)])


def _cell(server: Server, cell: Cell, prompts: list[str]) -> Measured:
    def stream(number: int) -> list[Exchange | Failed]:
        sent: list[Exchange | Failed] = []
        for prompt in prompts[number :: cell.concurrency]:
            probe = server.probe()
            try:
                sent.append(probe.send(CHAT, probe.chat_body(prompt, cell.output_tokens, **FIELDS)))
            except Failed as failure:
                sent.append(failure)
        return sent

    before, began = metrics(server), time.monotonic()
    streams = threads.each(stream, range(cell.concurrency))
    seconds = time.monotonic() - began  # replies are read only now, so that reading delays no other stream
    return Measured(seconds, [_timing(sent) for sent in chain(*streams)], before, metrics(server))


def _timing(sent: Exchange | Failed) -> Timing:
    if isinstance(sent, Failed):
        return Timing(error=sent.got)
    try:
        stream = stream_of(sent)
    except Failed as failure:
        return Timing(error=failure.got)
    reply, times = stream.completion, stream.token_times
    if not (reply.finish_reason in ("stop", "length") and reply.completion_tokens and times):
        return Timing(error=f"a stream ended without text, a finish reason or `usage`: {reply}")
    return Timing(reply.prompt_tokens, reply.completion_tokens, times[0], times[-1] - times[0])


def metrics(server: Server) -> Metrics:
    try:
        return Metrics.read(server.probe())
    except Failed:
        return Metrics("")  # the cell's own requests say what is wrong
