"""The reports of `sparkwright verify`, each in a folder with its requests and replies."""

import re
import shutil
from pathlib import Path
from typing import Any

from . import paths, store

REPORT = "report.json"
KEPT = 100
Report = dict[str, Any]


def folder(at: str) -> Path:
    return paths.VERIFICATIONS / f"{re.sub('[-:]', '', at.partition('+')[0])}Z"


def runs(last: int = 0) -> list[Report]:
    """Oldest first."""
    files = sorted(paths.VERIFICATIONS.glob(f"*/{REPORT}"))[-last:]
    return [{"format": store.FORMAT, **report} for path in files if (report := store.read(path))]


def last_good(only: list[str]) -> Report | None:
    """The latest run that passed and left none of these checks out. No names means all checks."""
    for report in reversed(runs()):
        if report["passed"] and (not report["only"] or (only and set(only) <= set(report["only"]))):
            return report
    return None


def keep(report: Report) -> Path:
    path = folder(report["at"]) / REPORT
    store.write(path, report)
    baselines = {folder(good["at"]) for only in ([], ["speed"]) if (good := last_good(only))}
    for old in set(sorted(paths.VERIFICATIONS.glob("2*Z"))[:-KEPT]) - baselines:
        shutil.rmtree(old)
    return path


def failures(report: Report) -> list[str]:
    """A skip fails a run only where the check was required, and then nothing else has."""
    by_status = (
        [check["name"] for check in report["checks"] if check["status"] == status] for status in ("fail", "skip")
    )
    return [] if report["passed"] else next(filter(None, by_status), [])


def summaries(last: int = 0) -> list[Report]:
    return [
        {
            "at": report["at"],
            "passed": report["passed"],
            "failures": failures(report),
            "ran_on": report["ran_on"],
            "speed": next((check["figures"] or None for check in report["checks"] if check["name"] == "speed"), None),
        }
        for report in runs(last)
    ]
