"""Runs the checks on the serving release, and compares the result with the last good run."""

import json
import shutil
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from . import engine, gate, history, machine, paths, peer, release, routing, state, store, systemd
from .errors import Problem
from .progress import Progress

REQUEST, RESULT = paths.RUN / "verify-request.json", paths.RUN / "verify-result.json"
DUE_AFTER = timedelta(hours=20)  # under a day, or the daily timer would find yesterday's run too fresh
progress = Progress("verification")


def request(only: list[str], new_baseline: bool) -> None:
    """Hands the work to systemd, or joins a run of the same checks."""
    wanted = {"only": only, "new_baseline": new_baseline}
    if systemd.is_busy(paths.VERIFY_UNIT):
        if store.read(REQUEST) == wanted:
            return
        raise Problem("Another verification is running on this host. Wait for it to end.")
    _serving()
    RESULT.unlink(missing_ok=True)
    progress.reset()
    store.write(REQUEST, wanted)
    systemd.forget_failures(paths.VERIFY_UNIT)
    systemd.systemctl("start", "--no-block", paths.VERIFY_UNIT)


def result() -> dict[str, Any] | None:
    if systemd.is_busy(paths.VERIFY_UNIT):
        return None
    return store.read(RESULT) or {"error": "The verification was cut short, by an activation or a stop."}


def run() -> None:
    """With no request, it is the timer that calls."""
    wanted = store.read(REQUEST)
    if wanted is None:
        if not _due():
            return
        progress.reset()
        store.write(REQUEST, wanted := {"only": [], "new_baseline": False})
    try:
        report = _verify(**wanted)
        store.write(RESULT, {"error": None, "report": report | {"history": history.summaries()}})
    except Problem as problem:
        store.write(RESULT, {"error": str(problem)})
        state.note(f"The verification could not run. {problem}")
        raise
    if not report["passed"]:
        raise Problem(f"Verification failed: {', '.join(history.failures(report))}.")  # fails the unit, for OnFailure=


def _due() -> bool:
    host_state, runs = state.load(), history.runs()
    if host_state.stopped or host_state.pending:
        return False
    if not runs or not machine.fingerprint().items() <= runs[-1]["ran_on"].items():
        return True
    return datetime.now(UTC) - datetime.fromisoformat(runs[-1]["at"]) > DUE_AFTER


def _serving() -> tuple[str, str]:
    if pending := state.load().pending:
        raise Problem(f"Release {pending.release} is being activated. Verify when that has ended.")
    if (this_start := engine.running()) is None:
        raise Problem("The server is not running. See `sparkwright status`.")
    if not release.intact(this_start[0]):
        raise Problem("The release's files were changed by hand. `sparkwright deploy` restores them.")
    return this_start


def _verify(only: list[str], new_baseline: bool) -> dict[str, Any]:
    this_start = _serving()
    served = release.load(this_start[0])
    while state.load().starting and engine.running() == this_start:  # after a boot; the sentinel ends a slow start
        time.sleep(1)
    baseline = None if new_baseline else history.last_good(only)
    at = datetime.now(UTC)
    folder = history.folder(at.isoformat(timespec="milliseconds"))
    selection: list[str | Path] = ["--only", ",".join(only)] if only else []
    selection += ["--baseline", history.folder(baseline["at"]) / history.REPORT] if baseline else []
    written = folder / "exchanges/checks.json"
    try:
        gate.run_checks(served, written, [*selection, "--save-dir", written.parent], progress.say)
    except Problem:
        shutil.rmtree(folder)
        raise
    report: dict[str, Any] = json.loads(written.read_text())
    ran_on = {"release": served.id, "vllm": served.vllm_version, "checkpoint": served.checkpoint_name}
    ran_on |= machine.fingerprint()
    before = baseline["ran_on"] if baseline else {}
    changes = [f"{name}: {before[name]} -> {now}" for name, now in ran_on.items() if before.get(name, now) != now]
    report |= {
        "at": at.isoformat(timespec="milliseconds"),
        "ran_on": ran_on,
        "only": only,
        "compared_with": baseline and baseline["at"],
        "changes": changes + report.get("changes", []),
    }
    _record_verdict(served, report, history.keep(report))
    return report


def _record_verdict(served: release.Release, report: dict[str, Any], path: Path) -> None:
    """The gate's checks decide whether a release is verified, here as in a deploy."""
    gated = {check["name"]: check for check in report["checks"] if check["name"] in served.gate}
    failed = [f"Check {name}: {check['detail']}" for name, check in gated.items() if check["status"] != "pass"]
    if failed or gated.keys() == set(served.gate):
        with state.edit() as host_state:
            detail = "\n".join(failed) or f"Passed {', '.join(served.gate)}."
            host_state.verdicts[served.id] = state.Verdict(not failed, f"{detail} Report: {path}")
        if failed:
            routing.withdraw()
            return
        if served.node:
            peer.tell("confirm", release_id=served.id, detail=detail)
        routing.admit()
