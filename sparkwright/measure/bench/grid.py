"""Measures each cell of a grid on one server."""

from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

from checks.outcome import Json
from sparkwright.errors import BadInput, Failure
from sparkwright.measure import sources
from sparkwright.measure.bench import PROMPT_TOKENS, client, wording
from sparkwright.measure.bench.cells import Cell, figures

SLACK = 64  # a prompt's length is only met roughly


class Grid(NamedTuple):
    concurrency: Sequence[int]
    prompt_tokens: Sequence[int] | None  # None takes those of the usual lengths that fit
    output_tokens: int
    rounds: int


def measure(grid: Grid, source: sources.Source, found: Json, server: sources.Server) -> None:
    """Adds to `found` as it goes, so that what was measured before a failure is kept."""
    found |= server.identity()
    lengths, most = _lengths(grid, source, server), grid.concurrency[-1]
    warm_up = [Cell(lengths[-1], 2, 1, 1), Cell(lengths[0], 2, most, most)]  # kernels compile on first use
    wanted = [Cell(size, grid.output_tokens, each, each * grid.rounds) for size in lengths for each in grid.concurrency]
    cells = [*warm_up, *wanted]
    if server.host:
        from sparkwright.measure.bench import hosted  # with pyinfra, which a URL does not need

        found["tool"], results = hosted.NAME, hosted.measure(server.host, cells)
    else:
        found["tool"], results = client.NAME, client.measure(server, cells)
    sources.say(source, f"warming up for {len(wanted)} cells")
    with closing(results):
        for number, (cell, measured) in enumerate(zip(cells, results, strict=True), 1 - len(warm_up)):
            result = figures(cell, measured)
            if number > 0:
                found["cells"].append(result)
            if result["failed"]:  # a heavier cell would only press a struggling box harder
                raise Failure(
                    f"{result['failed']} of {cell.requests} requests failed, {wording.place(result)}: "
                    f"{result['error']}. Read the server's log, or ask for a lighter grid."
                )
            if number > 0:
                rate = result["total_tokens_per_second"]
                sources.say(source, f"{number}/{len(wanted)} {wording.place(result)}: {rate:,.1f} tokens/s in all")


def _lengths(grid: Grid, source: sources.Source, server: sources.Server) -> list[int]:
    context, wanted = server.probe().context_length(), grid.prompt_tokens or PROMPT_TOKENS
    fitting = [size for size in wanted if not context or size + grid.output_tokens + SLACK <= context]
    if too_long := [size for size in wanted if size not in fitting]:
        reason = f"{too_long[0]:,} prompt tokens and the reply do not fit the server's context of {context:,}"
        if grid.prompt_tokens or not fitting:
            raise BadInput(f"{reason}. Lower --prompt-tokens or --output-tokens.")
        sources.say(source, f"{reason}, so the grid ends before that")
    return fitting
