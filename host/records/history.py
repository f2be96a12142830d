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
COMPARING = ("speed", "vectors")  # the checks that are judged by an earlier run's figures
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


def baseline(server: Server, only: list[str]) -> Json | None:
    """The last good run. Speed and vectors are those of the latest good run that measured them, even alone."""
    runs = {name: run for name in COMPARING if (not only or name in only) and (run := _last_to_pass(server, name))}
    if (report := last_good(server, only) or next(iter(runs.values()), None)) is None:
        return None
    checks = _by_name(report) | {name: _by_name(run)[name] for name, run in runs.items()}
    return report | {"checks": list(checks.values())}


def _last_to_pass(server: Server, name: str) -> Json | None:
    good = (report for report in newest_first(server) if report["passed"])
    return next((report for report in good if name in summary(report).covered), None)


def _by_name(report: Json) -> dict[str, Json]:
    return {check["name"]: check for check in report["checks"]}


def keep(server: Server, report: Json) -> Path:
    path = folder(server, report["at"]) / REPORT
    store.write(path, report)
    for old in sorted(server.verifications.glob("2*Z"))[:-KEPT]:
        baselines = [last_good(server, []), *(_last_to_pass(server, name) for name in COMPARING)]
        if old not in (folder(server, good["at"]) for good in baselines if good):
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
