"""The results of `tune` as a table and in sentences."""

import json
from collections.abc import Iterator

from checks.outcome import Json
from sparkwright.reports.bench_text import shown
from sparkwright.table import Table

RATES = ("total_tokens_per_second", "decode_tokens_per_second")
MEANS = {"ttft_seconds": ",.2f", "draft_acceptance": ".0%"}
HEADING = ("trial", "outcome", "total/s", "95% interval", "decode/s", "first token s", "drafts kept")
LEGEND = "Rates are in tokens. Total is all streams' output, and decides; decode is one stream's, once it has begun."


def described(changes: Json) -> str:
    words = {name: value if isinstance(value, str) else json.dumps(value) for name, value in changes.items()}
    return ", ".join(f"{name}: {value}" for name, value in words.items())


def table(report: Json) -> Table:
    rows = []
    for trial in (each for each in report["trials"] if each["outcome"] != "skipped"):
        total, decode = (trial[name] or {"value": None, "interval": None} for name in RATES)
        interval = "{:,.1f} to {:,.1f}".format(*total["interval"]) if total["interval"] else "-"
        rates = [shown(total["value"], ",.1f"), interval, shown(decode["value"], ",.1f")]
        name = trial["name"] + " again" * (trial["role"] == "repeat")
        rows.append([name, trial["outcome"], *rates, *(shown(trial[name], shape) for name, shape in MEANS.items())])
    return Table(HEADING, rows, left=[0, 1])


def notes(report: Json) -> Iterator[str]:
    for trial in report["trials"]:
        if trial["reason"]:
            yield f"{trial['name']} was {trial['outcome']}. {trial['reason']}"
    first = report["trials"][0]
    if first["empty"] or first["wrong"]:
        yield (
            f"The incumbent itself left {first['empty']} of {first['replies']} replies empty, and answered "
            f"{first['wrong']} of {first['questions']} simple questions wrongly. Candidates only had to be no worse."
        )


def title(report: Json) -> str:
    return f"{report['host']}: the workload {report['workload']['name']}, {report['streams']} at once"


def outcome(report: Json) -> list[str]:
    lines = [report["verdict"]]
    if report["winner"]:
        lines.append(f"  {described(report['winner']['changes'])}")
    if recipe := report["recipe"]:
        lines += [f"They are in {recipe['file']}. To select them, put this in {recipe['select_in']}:"]
        lines += [f"  {line}" for line in recipe["lines"]]
        if recipe["overruled"]:
            overruled = ", ".join(f"{name} ({where})" for name, where in recipe["overruled"].items())
            lines.append(f"The first line is enough if you remove what would win over the recipe: {overruled}.")
    return lines


def text(report: Json) -> str:
    return "\n".join([title(report), str(table(report)), LEGEND, "", *notes(report), "", *outcome(report)])
