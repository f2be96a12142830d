"""The page of `sparkwright verify`: each host's checks, and its speed from run to run."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from host.contract.state import changes
from sparkwright.reports.plot import Plot, Point
from sparkwright.reports.render import render
from sparkwright.reports.verify_text import labelled, with_labels

Json = Mapping[str, Any]
FIGURES = {
    "decode_tokens_per_second": "Decode, tokens/s",
    "prefill_tokens_per_second": "Prefill, tokens/s",
    "ttft_seconds": "First token, seconds",
    "draft_acceptance": "Drafted tokens accepted",
}


def verify_page(reports: Mapping[str, Json]) -> str:
    """`reports` holds, by host, the checks' JSON with `at`, `ran_on`, `compared_with`, `changes` and `history`."""
    hosts = []
    for name, report in reports.items():
        history = report["history"]
        systems = [labelled(run["ran_on"]) for run in history]
        between = [changes(then, now, "{}: {} → {}") for then, now in pairwise(systems)]
        changed = [[], *between][: len(history)]
        plots = [_plot(figure, history, [step for step, found in enumerate(changed) if found]) for figure in FIGURES]
        shown = {**report, "ran_on": labelled(report["ran_on"]), "changes": list(map(with_labels, report["changes"]))}
        hosts.append((name, shown, list(zip(history, changed, strict=True)), plots))
    return render("verify", hosts=hosts)


def _plot(figure: str, history: Sequence[Json], marks: list[int]) -> Plot:
    points = []
    for step, run in enumerate(history):
        speed = run["speed"] or {}
        if speed.get(figure) is not None:
            rounds = speed.get("samples", {}).get(figure)
            points.append(Point(step, speed[figure], rounds and (min(rounds), max(rounds)), not run["passed"]))
    steps = [run["at"][5:16].replace("T", " ") for run in history]
    return Plot(FIGURES[figure], "run", steps, {"": points}, share=figure == "draft_acceptance", marks=marks)
