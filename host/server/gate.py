"""Runs a release's own checks against its server."""

import json
from collections.abc import Sequence
from pathlib import Path

from host.contract import paths
from host.contract.errors import Kind, Problem
from host.contract.wording import Say
from host.records import keys, reports, store
from host.records.releases import Release, own

from . import silence


def warm_up(served: Release, say: Say) -> None:
    _require(served, reports.of_warm_up(served.server, served.id), ["--warm-up-only"], say)


def run(served: Release, say: Say, report: Path | None = None) -> Path:
    """Runs the gate, and returns its report's path. Raises if a check fails."""
    report = report or reports.of_gate(served.server, served.id)
    _require(served, report, ["--only", ",".join(served.gate), "--save-dir", report.with_suffix("")], say)
    silence.end(served.server)
    return report


def run_checks(served: Release, report: Path, selection: Sequence[str | Path], say: Say) -> bool:
    """Whether they passed. Raises if they left no report."""
    own(report.parent)
    report.unlink(missing_ok=True)
    key_file = keys.own_file(paths.CHECKS_KEY, served)
    target = ["--url", served.url, f"--model={served.model}", "--api-key-file", str(key_file)]
    target += [] if served.task == "chat" else ["--task", served.task]  # earlier releases know no such flag
    last_line = ""
    with served.python("-m", "checks", *target, "--json", report, "--progress-only", *selection) as process:
        for last_line in process.stdout or ():
            say(last_line.rstrip())
    if store.read_if_whole(report, dict) is None:
        raise Problem(f"The checks could not run: {last_line.strip()}")
    return process.returncode == 0


def _require(served: Release, report: Path, selection: Sequence[str | Path], say: Say) -> None:
    if run_checks(served, report, selection, say):
        return
    found = json.loads(report.read_text())
    lines = []
    for check in filter(None, [found.get("warm_up"), *found["checks"]]):
        if check["status"] != "pass":
            lines.append(f"Check {check['name']}: {check['detail']}")
            lines += [f"  {part}: {check[part]}" for part in ("expected", "cause", "remedy") if part in check]
    kind: Kind = "other"
    if any(check["figures"].get("drafts_stalled") for check in found["checks"]):
        lines.append("The engine accepts almost none of its drafts.")
        kind = "stalled drafts"
    raise Problem("\n".join([*lines, f"Report: {report}"]), kind)
