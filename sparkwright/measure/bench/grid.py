"""Measures each cell of a grid on one server."""

from collections.abc import Generator, Sequence
from contextlib import closing
from typing import NamedTuple

from checks.outcome import Json
from sparkwright.errors import BadInput, Failure
from sparkwright.measure import sources
from sparkwright.measure.bench import OUTPUT_TOKENS, PROMPT_TOKENS, client, replay, wording
from sparkwright.measure.bench.cells import Cell, Measured, figures
from sparkwright.measure.bench.workloads import Workload

SLACK = 64  # a prompt's length is only met roughly
WARM_UP_TOKENS = 16


class Grid(NamedTuple):
    concurrency: Sequence[int]
    prompt_tokens: Sequence[int] | None  # None takes those of the usual lengths that fit
    output_tokens: int | None  # None leaves it to a workload's requests
    rounds: int
    workload: Workload | None = None  # in place of made-up prompts


Results = Generator[Json, None, None]  # the figures of the warm-up's cells, and then of those that were asked for


def measure(grid: Grid, source: sources.Source, found: Json, server: sources.Server) -> None:
    """Adds to `found` as it goes, so that what was measured before a failure is kept."""
    found |= server.identity()
    if server.host and server.release:
        from sparkwright.measure.bench import hosted  # with pyinfra, which a URL does not need

        found["settings"] = hosted.settings_of(server.host, server.release)
    if grid.workload:
        found["tool"], warm_ups, count = replay.NAME, 1, len(grid.concurrency)
        results = _replayed(grid, grid.workload, server)
    else:
        lengths = _lengths(grid, source, server)
        found["tool"], results = _made_up(grid, lengths, server)
        warm_ups, count = 2, len(lengths) * len(grid.concurrency)
    sources.say(source, f"warming up for {count} cells")
    with closing(results):
        for number, result in enumerate(results, 1 - warm_ups):
            if number > 0:
                found["cells"].append(result)
            if result["failed"]:  # a heavier cell would only press a struggling box harder
                raise Failure(
                    f"{result['failed']} of {result['requests']} requests failed, {wording.place(result)}: "
                    f"{result['error']}. Read the server's log, or ask for a lighter grid."
                )
            if number > 0:
                rate = result["total_tokens_per_second"]
                sources.say(source, f"{number}/{count} {wording.place(result)}: {rate:,.1f} tokens/s in all")


def _replayed(grid: Grid, workload: Workload, server: sources.Server) -> Results:
    most = grid.concurrency[-1]
    yield figures(replay.measure(server, list(replay.requests_of(workload, 0, most, WARM_UP_TOKENS)), most), most)
    for streams in grid.concurrency:
        requests = list(replay.requests_of(workload, 0, streams * grid.rounds, grid.output_tokens))
        yield figures(replay.measure(server, requests, streams), streams)


def _made_up(grid: Grid, lengths: list[int], server: sources.Server) -> tuple[str, Results]:
    most, output = grid.concurrency[-1], grid.output_tokens or OUTPUT_TOKENS
    cells = [Cell(lengths[-1], 2, 1, 1), Cell(lengths[0], 2, most, most)]  # kernels compile on first use
    cells += [Cell(size, output, each, each * grid.rounds) for size in lengths for each in grid.concurrency]
    if server.host:
        from sparkwright.measure.bench import hosted

        return hosted.NAME, _figures_of(cells, hosted.measure(server.host, cells))
    return client.NAME, _figures_of(cells, client.measure(server, cells))


def _figures_of(cells: list[Cell], results: Generator[Measured, None, None]) -> Results:
    with closing(results):
        for cell, measured in zip(cells, results, strict=True):
            yield figures(measured, cell.concurrency, cell.prompt_tokens)


def _lengths(grid: Grid, source: sources.Source, server: sources.Server) -> list[int]:
    context, wanted = server.probe().context_length(), grid.prompt_tokens or PROMPT_TOKENS
    reply = grid.output_tokens or OUTPUT_TOKENS
    fitting = [size for size in wanted if not context or size + reply + SLACK <= context]
    if too_long := [size for size in wanted if size not in fitting]:
        reason = f"{too_long[0]:,} prompt tokens and the reply do not fit the server's context of {context:,}"
        if grid.prompt_tokens or not fitting:
            raise BadInput(f"{reason}. Lower --prompt-tokens or --output-tokens.")
        sources.say(source, f"{reason}, so the grid ends before that")
    return fitting
