"""The reports of `sparkwright verify`, each in a folder with its requests and replies."""

import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from host.contract.errors import Problem
from host.contract.replies import Summary
from host.contract.servers import Server
from host.contract.wire import Json

from . import store

REPORT = "report.json"
KEPT = 100
CLOCK_SLACK = timedelta(minutes=5)


def folder(server: Server, at: str) -> Path:
    return server.verifications / f"{re.sub('[-:]', '', at.partition('+')[0])}Z"


def newest_first(server: Server) -> Iterator[Json]:
    """Without reports that are damaged, or that a wrong clock dated in the future."""
    for path in sorted(server.verifications.glob(f"*/{REPORT}"), reverse=True):
        with suppress(Problem, LookupError, TypeError, ValueError):
            report = store.read(path, dict) or {}
            if datetime.fromisoformat(summary(report).at) <= datetime.now(UTC) + CLOCK_SLACK:
                yield {"format": store.FORMAT, **report}


def last_good(server: Server, only: list[str]) -> Json | None:
    """The latest run that passed and left none of these checks out. No names means all checks."""
    for report in newest_first(server):
        if report["passed"] and (not report["only"] or (only and set(only) <= set(report["only"]))):
            return report
    return None


def keep(server: Server, report: Json) -> Path:
    path = folder(server, report["at"]) / REPORT
    store.write(path, report)
    baselines = {folder(server, good["at"]) for only in ([], ["speed"]) if (good := last_good(server, only))}
    for old in set(sorted(server.verifications.glob("2*Z"))[:-KEPT]) - baselines:
        shutil.rmtree(old)
    return path


def failures(report: Json) -> list[str]:
    """A skip fails a run only where the check was required, and then nothing else has."""
    failed = [check["name"] for check in report["checks"] if check["status"] == "fail"]
    skipped = [check["name"] for check in report["checks"] if check["status"] == "skip"]
    return [] if report["passed"] else failed or skipped


def failing_checks(server: Server) -> list[str]:
    """Each check counts as it last ran, so that a run of only some checks clears no other."""
    failed: dict[str, bool] = {}
    for report in newest_first(server):
        if report.get("restored"):  # it is from before the box was rebuilt
            continue
        failed = {check["name"]: check["name"] in failures(report) for check in report["checks"]} | failed
        if not report.get("only"):
            break
    return sorted(name for name in failed if failed[name])


def summary(report: Json) -> Summary:
    speed = next((check["figures"] for check in report["checks"] if check["name"] == "speed"), None)
    covered = [check["name"] for check in report["checks"] if check["status"] != "skip"]
    only = report.get("only", [])
    return Summary(report["at"], report["passed"], failures(report), report["ran_on"], speed or None, only, covered)


def latest(server: Server) -> Summary | None:
    return next(map(summary, newest_first(server)), None)


def latest_of_all_checks(server: Server) -> Summary | None:
    return next((run for run in map(summary, newest_first(server)) if not run.only), None)
