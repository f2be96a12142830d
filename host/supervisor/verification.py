"""Checks the serving release: for `verify`, against the last good run, or by its gate after an update."""

import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

from host.contract import paths
from host.contract.decisions.watching import gate_is_due, verification_is_due
from host.contract.errors import Problem, worded
from host.contract.replies import Ending, News
from host.contract.state import changes
from host.contract.wire import Json
from host.records import history, releases, state, store
from host.records.locking import locked
from host.records.progress import Progress
from host.server import engine, gate, peer, routing, start
from host.system import machine, packages, systemd

REQUEST, RESULT = paths.RUN / "verify-request.json", paths.RUN / "verify-result.json"
OWN_GATE = {"own_gate": True}  # the request that the host makes of itself
progress = Progress("verification")


def request(only: list[str], new_baseline: bool) -> None:
    """Hands the work to systemd, or joins a run of the same checks."""
    wanted = {"only": only, "new_baseline": new_baseline}
    with locked(paths.RUN):
        if store.read(REQUEST, dict) == OWN_GATE:
            systemd.systemctl("stop", paths.VERIFY_UNIT)  # it runs afterwards, if it is still due
        if systemd.is_busy(paths.VERIFY_UNIT):
            if store.read(REQUEST, dict) == wanted:
                return
            raise Problem("Another verification is running on this host. Wait for it to end.")
        _serving()
        RESULT.unlink(missing_ok=True)
        progress.reset()
        store.write(REQUEST, wanted)
        systemd.launch(paths.VERIFY_UNIT)


def request_own_gate(served: releases.Release) -> None:
    """If it is due, and no verification is running."""
    if _own_gate_is_due(served):
        with locked(paths.RUN):
            if not systemd.is_busy(paths.VERIFY_UNIT):
                store.write(REQUEST, OWN_GATE)
                systemd.launch(paths.VERIFY_UNIT)


def watch(seen: int) -> News[Ending]:
    cut_short = Ending("The verification was cut short, by an activation or a stop.")
    return progress.watch_unit(seen, paths.VERIFY_UNIT, lambda: store.read(RESULT, Ending) or cut_short)


def run() -> None:
    """With no request, it is the timer that calls."""
    wanted = store.read(REQUEST, dict)
    if wanted == OWN_GATE:
        _run_own_gate()
        return
    if wanted is None:
        if not _is_due():
            return
        progress.reset()
        store.write(REQUEST, wanted := {"only": [], "new_baseline": False})
    try:
        report = _verify(**wanted)
        runs = [history.summary(each) for each in history.newest_first()]
        store.write(RESULT, Ending(report=report | {"history": runs[::-1]}))
    except (Problem, OSError) as problem:
        store.write(RESULT, Ending(worded(problem)))
        state.note(f"The verification could not run. {worded(problem)}")
        raise
    if not report["passed"]:
        raise Problem(f"Verification failed: {', '.join(history.failures(report))}.")  # fails the unit, for OnFailure=


def _own_gate_is_due(served: releases.Release) -> bool:
    for_worker = served.node == "head" and peer.ask().report().needs_a_gate
    is_due = gate_is_due(state.load(), served.id, machine.fingerprint(), paths.READY.exists(), for_worker)
    return is_due and not packages.are_being_changed() and releases.intact(served.id)


def _run_own_gate() -> None:
    """The server goes on answering meanwhile."""
    served = engine.served(this_start := _serving())
    if not _own_gate_is_due(served):
        return
    progress.reset()
    try:
        report = gate.run(served, progress.say)
    except (Problem, OSError) as problem:
        if engine.running() == this_start and engine.healthy(served):  # or it is still due at the next start
            _fail(served, worded(problem))
        raise
    _pass(served, report)
    state.note(f"The host has run the gate of {served.id} by itself, and it passed.")


def _is_due() -> bool:
    host_state = state.load()
    if any(each.node == "worker" and [each.id] == host_state.good[:1] for each in releases.all_readable()):
        return False  # it has no API; its head verifies both
    return verification_is_due(host_state, history.latest_of_all_checks(), machine.fingerprint(), datetime.now(UTC))


def _serving() -> engine.Running:
    if pending := state.load().pending:
        raise Problem(f"Release {pending.release} is being activated. Verify when that has ended.")
    if (this_start := engine.running()) is None:
        raise Problem("The server is not running. See `sparkwright status`.")
    if not releases.intact(this_start.release):
        raise Problem("The release's files were changed by hand. `sparkwright deploy` restores them.")
    return this_start


def _verify(only: list[str], new_baseline: bool) -> Json:
    this_start = _serving()
    if not store.has_room(paths.VAR):
        raise Problem(f"The disk of {paths.VAR} is full, and has no room for the report. Free some space.")
    served = engine.served(this_start)
    start.await_warm_up(this_start)  # after a boot; the sentinel ends a slow start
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
    report: Json = json.loads(written.read_text())
    ran_on = {"release": served.id, "vllm": served.vllm_version, "checkpoint": served.checkpoint_name}
    ran_on |= machine.fingerprint()
    changed = changes(baseline["ran_on"] if baseline else {}, ran_on, "{}: {} -> {}")
    installed = packages.installed()
    changed += _package_changes(baseline.get("packages", {}) if baseline else {}, installed)
    report |= {
        "at": at.isoformat(timespec="milliseconds"),
        "ran_on": ran_on,
        "packages": installed,
        "only": only,
        "compared_with": baseline and baseline["at"],
        "changes": changed + report.get("changes", []),
    }
    _record_verdict(served, report, history.keep(report))
    return report


def _package_changes(then: dict[str, str], now: dict[str, str]) -> list[str]:
    """None if either run has no record of them."""
    absent = dict.fromkeys(sorted(then | now), "none")
    return changes(absent | then, absent | now, "package {}: {} -> {}") if then and now else []


def _record_verdict(served: releases.Release, report: Json, path: Path) -> None:
    """The gate's checks decide whether a release is verified, here as in a deploy."""
    gated = {check["name"]: check for check in report["checks"] if check["name"] in served.gate}
    failed = [f"Check {name}: {check['detail']}" for name, check in gated.items() if check["status"] != "pass"]
    if failed:
        _fail(served, "\n".join(failed) + f" Report: {path}")
    elif gated.keys() == set(served.gate):
        _pass(served, path)


def _fail(served: releases.Release, detail: str) -> None:
    state.judge(served.id, False, detail)
    routing.withdraw()


def _pass(served: releases.Release, report: Path) -> None:
    detail = f"Passed {', '.join(served.gate)}."
    state.judge(served.id, True, f"{detail} Report: {report}")
    if served.node:
        peer.tell().confirm(release_id=served.id, detail=detail)
    routing.admit()
