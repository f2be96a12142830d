"""Runs a release's own checks against its server."""

import json
import time
from collections.abc import Callable

from . import paths, release
from .errors import Problem

Say = Callable[[str], None]


def warm_up(served: release.Release, say: Say) -> None:
    _run_checks(served, "warm-up", ["--warm-up-only"], say)


def verify(served: release.Release, say: Say) -> str:
    """The report's path. Raises if a check fails."""
    return _run_checks(served, time.strftime("%Y%m%dT%H%M%SZ", time.gmtime()), ["--only", ",".join(served.gate)], say)


def _run_checks(served: release.Release, name: str, selection: list[str], say: Say) -> str:
    release.own(paths.REPORTS)
    report = paths.REPORTS / f"{name}-{served.id}.json"
    report.unlink(missing_ok=True)
    target = ["--url", served.url, f"--model={served.model}", "--api-key-file", str(paths.KEYS)]
    last_line = ""
    with served.python("-m", "checks", *target, "--json", report, *selection) as process:
        for last_line in process.stdout or ():
            say(last_line.rstrip())
    if process.returncode == 0:
        return str(report)
    if not report.exists():
        raise Problem(f"The checks could not run: {last_line.strip()}")
    failed = (check for check in json.loads(report.read_text())["checks"] if check["status"] != "pass")
    raise Problem("\n".join([*(f"Check {check['name']}: {check['detail']}" for check in failed), f"Report: {report}"]))
