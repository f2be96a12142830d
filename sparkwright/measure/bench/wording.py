"""The bench's report as tables and sentences."""

from collections.abc import Iterator

from checks.outcome import Json
from sparkwright.measure.table import Table

COLUMNS = {
    "counted_prompt_tokens": ("prompt", ",.0f"),
    "concurrency": ("streams", "d"),
    "ttft_seconds": ("first token s", ",.2f"),
    "worst_ttft_seconds": ("worst s", ",.2f"),
    "prefill_tokens_per_second": ("prefill/s", ",.0f"),
    "decode_tokens_per_second": ("decode/s", ",.1f"),
    "total_tokens_per_second": ("total/s", ",.1f"),
    "draft_acceptance": ("drafts kept", ".0%"),
    "prefix_cache_hit_rate": ("cached", ".0%"),
}
LEGEND = "Rates are in tokens. Prefill and decode are medians for one stream; total is all streams' output."


def table(run: Json) -> Table:
    cells = [cell for cell in run["cells"] if cell["failed"] < cell["requests"]]
    shown = {name: column for name, column in COLUMNS.items() if any(cell[name] is not None for cell in cells)}
    rows = [["-" if cell[name] is None else format(cell[name], shown[name][1]) for name in shown] for cell in cells]
    return Table([heading for heading, _ in shown.values()], rows)


def place(cell: Json) -> str:
    return f"{cell['concurrency']} at once with {cell['prompt_tokens']:,} prompt tokens"


def notes(run: Json) -> Iterator[str]:
    if shared := [place(cell) for cell in run["cells"] if cell["other_traffic"]]:
        yield f"Other clients were using the server during: {'; '.join(shared)}."
    if any(
        cell["generated_tokens"] < run["output_tokens"] * (cell["requests"] - cell["failed"]) for cell in run["cells"]
    ):
        yield "The server does not obey ignore_eos, so some replies were shorter than asked."
    if run["failure"]:
        yield f"Stopped early. {run['failure']}"


def text(report: Json) -> str:
    blocks = []
    for run in report["runs"]:
        title = f"{run['name']}: {run['model']}, {run['output_tokens']:,} tokens a reply\nMeasured by {run['tool']}."
        blocks.append("\n".join(filter(None, [title, str(table(run)), *notes(run)])))
    return "\n\n".join([*blocks, LEGEND])
