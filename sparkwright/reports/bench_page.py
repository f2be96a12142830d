"""The page of `sparkwright bench`."""

from checks.outcome import Json
from sparkwright.reports import bench_text
from sparkwright.reports.plot import Plot, Point
from sparkwright.reports.render import render

FIGURES = {
    "total_tokens_per_second": "Output of all streams, tokens/s",
    "decode_tokens_per_second": "Decode in one stream, tokens/s",
    "ttft_seconds": "First token, seconds (logarithmic)",
    "prefill_tokens_per_second": "Prefill in one stream, tokens/s",
}


def bench_page(report: Json) -> str:
    runs = [(run, [_plot(figure, run["cells"]) for figure in FIGURES]) for run in report["runs"]]
    return render("bench", runs=runs, comparisons=report.get("comparisons", []), text=bench_text)


def _plot(figure: str, cells: list[Json]) -> Plot:
    steps = sorted({cell["concurrency"] for cell in cells})
    series: dict[str, list[Point]] = {}
    for cell in cells:
        points = series.setdefault(f"prompt of {cell['prompt_tokens']:,}" if cell["prompt_tokens"] else "", [])
        if cell[figure] is not None:
            points.append(Point(steps.index(cell["concurrency"]), cell[figure], alarming=bool(cell["failed"])))
    return Plot(FIGURES[figure], "streams at once", list(map(str, steps)), series, logarithmic=figure == "ttft_seconds")
