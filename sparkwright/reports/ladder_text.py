"""The ladder's report as tables and sentences."""

from checks.outcome import Json
from sparkwright.measure.ladder import EFFORTS
from sparkwright.table import Table

LEGEND = "Reasoning tokens and seconds are medians. In brackets: 95% intervals."
HEADING = ("samples", "reasoning tokens", "empty", "passed", "out of tokens", "seconds")


def labelled(report: Json) -> dict[str, Json]:
    runs = report["runs"]
    return dict(zip("AB", runs, strict=True)) if "differences" in report else {run["name"]: run for run in runs}


def title(label: str, run: Json) -> str:
    name = f"{run['name']}, {'raw' if run['raw'] else 'as served'}"
    return name if label == run["name"] else f"{label} = {name}"


def table(runs: dict[str, Json]) -> Table:
    several = len(runs) > 1
    rows = [
        [effort, *[label] * several, *_cells(run["efforts"][effort])]
        for effort in EFFORTS
        for label, run in runs.items()
        if effort in run["efforts"]
    ]
    return Table(["effort", *["run"] * several, *HEADING], rows, left=range(1 + several))


def task_table(run: Json) -> Table:
    rows = [[task, effort, *_cells(cell)] for task, levels in run["tasks"].items() for effort, cell in levels.items()]
    return Table(["task", "effort", *HEADING], rows, left=[0, 1])


def differences(report: Json) -> list[str]:
    if "differences" not in report:
        return []
    return [each["sentence"] for each in report["differences"]] or ["No difference between A and B is beyond chance."]


def text(report: Json) -> str:
    runs = labelled(report)
    parts = [str(table(runs)) + "\n" + LEGEND]
    for label, run in runs.items():
        lines = [f"{run['model']}, saved in {run['file']}", *run["reasons"], *run["notes"]]
        parts.append("\n  ".join([f"{title(label, run)}: {run['verdict']}", *lines]))
    return "\n\n".join(filter(None, [*parts, "\n".join(differences(report))]))


def _cells(figures: Json) -> list[str]:
    return [
        str(figures["samples"]),
        _estimate(figures["reasoning_tokens"], ",.0f"),
        _estimate(figures["empty"], ".0%"),
        _estimate(figures["passed"], ".0%"),
        str(figures["out_of_tokens"]),
        f"{figures['seconds']:,.1f}",
    ]


def _estimate(figure: Json, form: str) -> str:
    interval = " to ".join(format(end, form) for end in figure["interval"] or ())
    return format(figure["value"], form) + (interval and f" ({interval})")
