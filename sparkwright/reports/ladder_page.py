"""The page of `sparkwright ladder`."""

from checks.outcome import Json
from sparkwright.measure.ladder import EFFORTS
from sparkwright.reports import ladder_text
from sparkwright.reports.plot import Plot, Point
from sparkwright.reports.render import render

FIGURES = {"reasoning_tokens": "Reasoning tokens", "passed": "Passed", "empty": "Empty answers"}


def ladder_page(report: Json) -> str:
    runs = ladder_text.labelled(report)
    series = {ladder_text.title(label, run): run["efforts"] for label, run in runs.items()}
    return render(
        "ladder",
        report=report,
        runs=runs,
        text=ladder_text,
        plots=[_plot(figure, series) for figure in FIGURES],
        task_plots={
            label: [_plot(figure, run["tasks"]) for figure in list(FIGURES)[:2]] for label, run in runs.items()
        },
    )


def _plot(figure: str, series: dict[str, Json]) -> Plot:
    steps = [effort for effort in EFFORTS if any(effort in levels for levels in series.values())]
    points = {
        name: [Point(steps.index(effort), **figures[figure]) for effort, figures in levels.items()]
        for name, levels in series.items()
    }
    return Plot(FIGURES[figure], "reasoning effort", steps, points, share=figure != "reasoning_tokens")
