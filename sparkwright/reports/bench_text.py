"""The bench's report as tables and sentences."""

import json
from collections.abc import Iterator

from checks.outcome import Json
from sparkwright.measure.bench.comparing import FIGURES
from sparkwright.measure.bench.grid import label
from sparkwright.table import Table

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
    columns = {name: column for name, column in COLUMNS.items() if any(cell[name] is not None for cell in cells)}
    rows = [[shown(cell[name], shape) for name, (_, shape) in columns.items()] for cell in cells]
    return Table([heading for heading, _ in columns.values()], rows)


def load(run: Json) -> str:
    if not run.get("workload"):
        return f"{run['output_tokens'] or 0:,} tokens a reply"
    limit = f", up to {run['output_tokens']:,} tokens a reply" if run["output_tokens"] else ""
    return f"the workload {run['workload']['name']}{limit}"


def notes(run: Json) -> Iterator[str]:
    cells = run["cells"]
    if shared := [label(cell) for cell in cells if cell["other_traffic"]]:
        yield f"Other clients were using the server during: {'; '.join(shared)}."
    if run.get("workload"):
        if empty := sum(cell["empty"] for cell in cells):
            yield f"{empty} of {sum(cell['requests'] for cell in cells)} replies had no answer and no tool call."
        if all(cell["prefix_cache_hit_rate"] is None for cell in cells):
            yield "The server reports no cache hits. If it ignores cache_salt, a repeated prompt may have been cached."
    else:
        asked = [(run["output_tokens"] or 0) * (cell["requests"] - cell["failed"]) for cell in cells]
        if any(cell["generated_tokens"] < tokens for cell, tokens in zip(cells, asked, strict=True)):
            yield "The server does not obey ignore_eos, so some replies were shorter than asked."
        if any(cell["draft_acceptance"] is not None for cell in cells):
            yield "Drafts fare differently on made-up prompts. To judge them, measure with --workload."
    if run["failure"]:
        yield f"Stopped early. {run['failure']}"


def comparison_title(comparison: Json) -> str:
    a, b = (f"{comparison[side]['name']} at {comparison[side]['at']}" for side in "ab")
    workload = f", on {comparison['workload']['name']}" if comparison["workload"] else ""
    return f"A = {a}, B = {b}{workload}"


def comparison_table(comparison: Json) -> Table:
    heading = ["load", *(words for name in FIGURES for words in (f"A {COLUMNS[name][0]}", "B", "B/A"))]
    rows = []
    for cell in comparison["cells"]:
        rows.append([label(cell)])
        for name in FIGURES:
            shapes = {"a": COLUMNS[name][1], "b": COLUMNS[name][1], "ratio": ".2f"}
            rows[-1] += [shown(cell[name][part], shape) for part, shape in shapes.items()]
    return Table(heading, rows, left=[0])


def comparison_notes(comparison: Json) -> Iterator[str]:
    if (changed := comparison["changed_settings"]) is None:
        yield "A side has no record of its settings."
    elif not changed:
        yield "Both sides had the same settings."
    for name, (a, b) in (changed or {}).items():
        yield f"{name}: {json.dumps(a)} -> {json.dumps(b)}"
    yield "Each figure was measured once, so a small difference may be noise. `sparkwright tune` repeats them."


def shown(figure: float | None, shape: str) -> str:
    return "-" if figure is None else format(figure, shape)


def text(report: Json) -> str:
    blocks = []
    for run in report["runs"]:
        title = f"{run['name']}: {run['model']}, {load(run)}\nMeasured by {run['tool']}."
        blocks.append("\n".join(filter(None, [title, str(table(run)), *notes(run)])))
    for each in report.get("comparisons", []):
        blocks.append("\n".join([comparison_title(each), str(comparison_table(each)), *comparison_notes(each)]))
    return "\n\n".join([*blocks, LEGEND])
