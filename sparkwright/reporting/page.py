"""Puts the page together. Each part that cannot be read says why, and the others are still shown."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from textwrap import indent

from host.contract.replies import Status
from host.contract.state import Activation
from host.contract.wire import Json
from sparkwright.deploying.survey import Readings
from sparkwright.reports import server_text
from sparkwright.roles import preflight

from . import privacy
from .gathering import Gathered

MOST_LINES = 15
TEN_MINUTES = ("speed", "vision", "long_context")
LOG_LINE = re.compile(r"(\w+ +\d+ [\d:]+) ([\w-]+)\[\d+\]: (.*)")


def page(title: str, found: Gathered) -> str:
    readings = found.readings or defaultdict(str)
    parts: dict[str, Iterable[str]] = {"Could not be read": found.problems}
    if found.readings:
        parts["Versions"] = _versions(readings)
        parts["Doctor"] = [str(_without_names(finding)) for finding in found.findings]
    parts["Settings"] = privacy.shown_settings(found.target.settings)
    if found.status:
        parts["Status"] = [
            server_text.page(server.on("host"), _without_people(status), {}, verbose=True)
            for server, status in found.status.of_each.items()
        ]
    if found.readings:
        parts["The last report that failed"] = _failed_checks(_document(readings["failed_report"]))
        parts["The last update of the system"] = _update(_document(readings["update"]))
        parts["Telling lines of the log"] = _telling_lines(readings["log"])
        parts["Ten minutes on a real Spark"] = _ten_minutes(readings)
    texts = {heading: "\n".join(lines) for heading, lines in parts.items()}
    censor = privacy.Censor(found.names, found.secrets)
    shown = (f"## {heading}\n\n{indent(censor(text), '    ')}" for heading, text in texts.items() if text)
    return "\n\n".join([f"# {title}", *shown])


def _versions(readings: Readings) -> Iterator[str]:
    yield f"{readings['os']}, kernel {readings['kernel']}, driver {readings['driver_loaded'] or 'none'}"
    yield from readings["packages"].splitlines()
    if xids := Counter(re.findall(r": (\d+)$", readings["xids"], re.MULTILINE)):
        yield "Xid errors in this boot: " + ", ".join(f"{xid} ({count} times)" for xid, count in xids.items())


def _without_names(finding: preflight.Finding) -> preflight.Finding:
    if finding.name == "certificate":
        return replace(finding, detail=f"Valid until {finding.detail.rpartition(' ')[2]}", remedy="")
    return finding


def _without_people(status: Status) -> Status:
    """Only a serving engine has seen prompts, so only what is told of its crashes may hold one."""
    crashes = [replace(each, cause=privacy.only_the_kinds(each.cause)) for each in status.crashes[-3:]]
    activations = [replace(each, failure=_with_evidence(each)) for each in status.activations[-5:]]
    down_because = status.down_because and _without_the_crash(status.down_because)
    keys = [f"{len(status.named_keys)} named"] if status.named_keys else []
    events = [replace(each, text=_without_the_crash(each.text)) for each in status.events[-5:]]
    status = replace(status, model="the model", named_keys=keys)  # its served name may be anything
    return replace(status, crashes=crashes, activations=activations, down_because=down_because, events=events)


def _without_the_crash(text: str) -> str:
    return re.sub(r" It last crashed at .*", "", text)


def _with_evidence(activation: Activation) -> str:
    """A release that failed before it ever answered people keeps its messages, which say the most."""
    if "crashed while starting" in activation.failure or activation.outcome == "refused":
        return activation.failure
    lines = activation.failure.splitlines()
    return "\n".join(f"  {privacy.only_the_kinds(line)}" if privacy.EXCEPTION.search(line) else line for line in lines)


def _failed_checks(report: Json) -> Iterator[str]:
    """The checks' prompts are the kit's own."""
    for check in filter(None, [report.get("warm_up"), *report.get("checks", [])]):
        if check["status"] == "fail":
            yield f"{check['name']}: {check['detail']}"
            yield from (f"  {part}: {check[part]}" for part in ("expected", "cause") if part in check)


def _update(update: Json) -> Iterator[str]:
    if update:
        yield f"Begun at {update['at']}, with {len(update['changes'])} packages; its phase is '{update['phase']}'."
        yield from _without_the_crash(update["failure"]).splitlines()


def _telling_lines(log: str) -> list[str]:
    """Each once, at its latest time."""
    latest: dict[str, str] = {}
    for at, program, text in LOG_LINE.findall(log):
        if told := privacy.without_prompts(text):
            latest.pop(line := f"{program}: {told}", None)
            latest[line] = at
    return [f"{at} {line}" for line, at in latest.items()][-MOST_LINES:]


def _ten_minutes(readings: Readings) -> Iterator[str]:
    yield f"Lines of the log that name ninja: {sum('ninja' in line for line in readings['log'].lower().splitlines())}"
    yield f"The Go sandbox: {readings['sandbox']}"
    for name in TEN_MINUTES:
        report = _document(readings[f"with_{name}"])
        if check := next((check for check in report.get("checks", []) if check["name"] == name), None):
            yield f"{name}: {check['status']} at {report['at']}. {check['detail']}"
        else:
            yield f"{name}: never run. Run `sparkwright verify --only {','.join(TEN_MINUTES)}`, and report again."
    yield from ["free -g:", *(f"  {line}" for line in readings["free"].splitlines())]


def _document(text: str) -> Json:
    """Empty if the file is missing or damaged."""
    try:
        return found if isinstance(found := json.loads(text), dict) else {}
    except ValueError:
        return {}
