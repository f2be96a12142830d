"""The page of `sparkwright tune`."""

from checks.outcome import Json
from sparkwright.measure.table import Table
from sparkwright.pages.plot import Dot, Scatter
from sparkwright.pages.render import render


def tune_page(report: Json, table: Table, **words: object) -> str:
    series: dict[str, list[Dot]] = {}
    for trial in report["trials"]:
        total, decode = trial["total_tokens_per_second"], trial["decode_tokens_per_second"]
        if total and decode:
            dot = Dot(total["value"], decode["value"], total["interval"], decode["interval"])
            series.setdefault(trial["name"] + " (rejected)" * (trial["outcome"] == "rejected"), []).append(dot)
    plot = Scatter("Output of all streams, tokens/s", "Decode in one stream, tokens/s", series)
    return render("tune", report=report, table=table, plot=plot, **words)
