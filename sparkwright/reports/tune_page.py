"""The page of `sparkwright tune`."""

from checks.outcome import Json
from sparkwright.reports import tune_text
from sparkwright.reports.plot import Dot, Scatter
from sparkwright.reports.render import render


def tune_page(report: Json) -> str:
    series: dict[str, list[Dot]] = {}
    for trial in report["trials"]:
        total, decode = trial["total_tokens_per_second"], trial["decode_tokens_per_second"]
        if total and decode:
            dot = Dot(total["value"], decode["value"], total["interval"], decode["interval"])
            series.setdefault(trial["name"] + " (rejected)" * (trial["outcome"] == "rejected"), []).append(dot)
    plot = Scatter("Output of all streams, tokens/s", "Decode in one stream, tokens/s", series)
    return render("tune", report=report, plot=plot, text=tune_text)
