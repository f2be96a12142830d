"""Measures each cell of a grid on one server. A cell is one prompt length, or a workload, at one number of streams."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from checks.outcome import Json
from sparkwright.errors import BadInput, Failure
from sparkwright.measure import load
from sparkwright.measure.bench import OUTPUT_TOKENS, PROMPT_TOKENS
from sparkwright.measure.bench.prompts import Prompts
from sparkwright.measure.figures import figures
from sparkwright.measure.locations import Location, Server, say
from sparkwright.measure.workloads import Workload

# A saved run's `tool`. Grids are compared only if theirs is the same, so these words are part of the file's format.
MADE_UP = "sparkwright's client, with prose through chat completions"
REAL_TEXT = "sparkwright's client, with real text at the server's own sampling"
SLACK = 64  # a prompt's length is only met roughly
WARM_UP_TOKENS = 16
MOST_CELL_TOKENS = 20_000_000  # a cell's prompts are all in memory at once


@dataclass(frozen=True)
class Grid:
    concurrency: Sequence[int]
    prompt_tokens: Sequence[int] | None  # None takes those of the usual lengths that fit
    output_tokens: int | None  # None leaves it to a workload's requests
    rounds: int
    workload: Workload | None = None  # in place of made-up prompts

    def __post_init__(self) -> None:
        longest = 0 if self.workload else (self.prompt_tokens or PROMPT_TOKENS)[-1]
        if longest * self.concurrency[-1] * self.rounds > MOST_CELL_TOKENS:
            raise BadInput(f"A cell may send {MOST_CELL_TOKENS:,} prompt tokens. Lower --rounds or --concurrency.")

    @property
    def tool(self) -> str:
        return REAL_TEXT if self.workload else MADE_UP


@dataclass(frozen=True)
class Cell:
    prompt_tokens: int | None  # None in a workload
    output_tokens: int | None
    streams: int
    requests: int


def measure(grid: Grid, location: Location, server: Server) -> Iterator[Json]:
    """The figures of each cell. It stops at the first with a failed request, as the later ones are heavier."""
    warm_ups, cells = _workload_cells(grid) if grid.workload else _made_up_cells(grid, _lengths(grid, location, server))
    say(location, f"warming up for {len(cells)} cells")
    source = grid.workload or Prompts(server)
    for cell in warm_ups:
        _require_no_failure(_measure_cell(server, source, cell))
    for number, cell in enumerate(cells, 1):
        found = _measure_cell(server, source, cell)
        yield found
        _require_no_failure(found)
        say(location, f"{number}/{len(cells)} {label(found)}: {found['total_tokens_per_second']:,.1f} tokens/s in all")


def label(cell: Json) -> str:
    prompts = f" with {cell['prompt_tokens']:,} prompt tokens" if cell["prompt_tokens"] else ""
    return f"{cell['concurrency']} at once{prompts}"


def _workload_cells(grid: Grid) -> tuple[list[Cell], list[Cell]]:
    most = grid.concurrency[-1]
    cells = [Cell(None, grid.output_tokens, streams, streams * grid.rounds) for streams in grid.concurrency]
    return [Cell(None, WARM_UP_TOKENS, most, most)], cells


def _made_up_cells(grid: Grid, lengths: list[int]) -> tuple[list[Cell], list[Cell]]:
    most = grid.concurrency[-1]
    warm_ups = [Cell(lengths[-1], 2, 1, 1), Cell(lengths[0], 2, most, most)]  # kernels compile on first use
    cells = [
        Cell(length, grid.output_tokens, streams, streams * grid.rounds)
        for length in lengths
        for streams in grid.concurrency
    ]
    return warm_ups, cells


def _measure_cell(server: Server, source: Workload | Prompts, cell: Cell) -> Json:
    if isinstance(source, Workload):
        requests = source.to_send(0, cell.requests, cell.output_tokens)
    else:
        requests = source.to_send(cell.requests, cell.prompt_tokens or 0, cell.output_tokens or OUTPUT_TOKENS)
    return figures(load.measure(server, requests, cell.streams), cell.prompt_tokens)


def _require_no_failure(cell: Json) -> None:
    if cell["failed"]:
        raise Failure(
            f"{cell['failed']} of {cell['requests']} requests failed, {label(cell)}: {cell['error']}. "
            "Read the server's log, or ask for a lighter grid."
        )


def _lengths(grid: Grid, location: Location, server: Server) -> list[int]:
    context, wanted = server.probe().context_length(), grid.prompt_tokens or PROMPT_TOKENS
    reply = grid.output_tokens or OUTPUT_TOKENS
    fitting = [size for size in wanted if not context or size + reply + SLACK <= context]
    if too_long := [size for size in wanted if size not in fitting]:
        reason = f"{too_long[0]:,} prompt tokens and the reply do not fit the server's context of {context:,}"
        if grid.prompt_tokens or not fitting:
            raise BadInput(f"{reason}. Lower --prompt-tokens or --output-tokens.")
        say(location, f"{reason}, so the grid ends before that")
    return fitting
