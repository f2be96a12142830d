"""Checks the serving release: for `verify`, against the last good run, or by its gate after an update."""

import json
import shutil
import time
from datetime import UTC, datetime
from pathlib import Path

from host.contract import paths
from host.contract.decisions.watching import gate_is_due, verification_is_due
from host.contract.errors import Problem, worded
from host.contract.replies import Ending, News
from host.contract.servers import Server
from host.contract.state import changes
from host.contract.wire import Json
from host.records import history, releases, servers, state, store, updates
from host.records.locking import locked
from host.records.progress import Progress
from host.server import door, engine, gate, routing, start, workers
from host.system import machine, packages, systemd

REQUEST, RESULT = "verify-request.json", "verify-result.json"
BASELINE = "baseline.json"
OWN_GATE = {"own_gate": True}  # the request that the host makes of itself


def request(server: Server, only: list[str], new_baseline: bool) -> None:
    """Hands the work to systemd, or joins a run of the same checks."""
    wanted = {"only": only, "new_baseline": new_baseline}
    with locked(server.run):
        if _requested(server) == OWN_GATE:
            systemd.systemctl("stop", server.verify_unit)  # it runs afterwards, if it is still due
        if systemd.is_busy(server.verify_unit):
            if _requested(server) == wanted:
                return
            raise Problem("Another verification is running on this host. Wait for it to end.")
        _serving(server)
        (server.run / RESULT).unlink(missing_ok=True)
        _progress(server).reset()
        store.write(server.run / REQUEST, wanted)
        systemd.launch(server.verify_unit)


def request_own_gate(served: releases.Release) -> None:
    """If it is due, and no verification is running."""
    server = served.server
    if _own_gate_is_due(served):
        with locked(server.run):
            if not systemd.is_busy(server.verify_unit):
                store.write(server.run / REQUEST, OWN_GATE)
                systemd.launch(server.verify_unit)


def watch(server: Server, seen: int) -> News[Ending]:
    def ending() -> Ending:
        cut_short = Ending("The verification was cut short, by an activation or a stop.")
        return store.read(server.run / RESULT, Ending) or cut_short

    return _progress(server).watch_unit(seen, server.verify_unit, ending)


def run(server: Server) -> None:
    """With no request, it is the timer that calls."""
    wanted = _requested(server)
    if wanted == OWN_GATE:
        _run_own_gate(server)
    elif wanted:
        _run_requested(server, wanted)
    else:
        _run_if_due(server)


def _run_if_due(server: Server) -> None:
    """The timer calls the main server alone, which passes the call on, so that nothing disturbs its speed."""
    try:
        while systemd.is_queued(server.unit):  # after a boot, until its turn to start
            time.sleep(1)
        if _is_due(server):
            _progress(server).reset()
            store.write(server.run / REQUEST, wanted := {"only": [], "new_baseline": False})
            _run_requested(server, wanted)
    finally:
        for further in servers.on_this_box()[1:] if server.is_main else ():
            systemd.launch(further.verify_unit)


def _run_requested(server: Server, wanted: Json) -> None:
    try:
        report = _verify(server, **wanted)
        runs = [history.summary(each) for each in history.newest_first(server)]
        store.write(server.run / RESULT, Ending(report=report | {"history": runs[::-1]}))
    except (Problem, OSError) as problem:
        store.write(server.run / RESULT, Ending(worded(problem)))
        state.note(server, f"The verification could not run. {worded(problem)}")
        raise
    if not report["passed"]:
        raise Problem(f"Verification failed: {', '.join(history.failures(report))}.")  # fails the unit, for OnFailure=


def forget_request(server: Server) -> None:
    (server.run / REQUEST).unlink(missing_ok=True)


def _requested(server: Server) -> Json | None:
    return store.read(server.run / REQUEST, dict)


def _progress(server: Server) -> Progress:
    return Progress(server.run, "verification")


def _own_gate_is_due(served: releases.Release) -> bool:
    server = served.server
    for_worker = workers.need_a_gate(served)
    is_due = gate_is_due(state.load(server), served.id, machine.fingerprint(), server.ready.exists(), for_worker)
    must_wait = is_due and (packages.are_being_changed() or updates.why_servers_are_down())
    return is_due and not must_wait and releases.intact(server, served.id)


def _run_own_gate(server: Server) -> None:
    """The door stays as it is meanwhile: open after an update, and shut after a start on a changed system."""
    served = engine.served(this_start := _serving(server))
    if not _own_gate_is_due(served):
        return
    _progress(server).reset()
    try:
        report = gate.run(served, _progress(server).say)
    except (Problem, OSError) as problem:
        if engine.still_runs(this_start) and engine.healthy(served):  # or it is still due at the next start
            _fail(served, worded(problem))
        raise
    _pass(served, this_start, report)
    state.note(server, f"The host has run the gate of {served.id} by itself, and it passed.")


def _is_due(server: Server) -> bool:
    server_state = state.load(server)
    if any(each.node == "worker" and [each.id] == server_state.good[:1] for each in releases.all_readable(server)):
        return False  # it has no API; its head verifies all
    last = history.latest_of_all_checks(server)
    return verification_is_due(server_state, last, machine.fingerprint(), datetime.now(UTC))


def _serving(server: Server) -> engine.Running:
    if pending := state.load(server).pending:
        raise Problem(f"Release {pending.release} is being activated. Verify when that has ended.")
    if why := updates.why_servers_are_down():
        raise Problem(why)
    if (this_start := engine.running(server)) is None:
        raise Problem("The server is not running. See `sparkwright status`.")
    if not releases.intact(server, this_start.release):
        raise Problem("The release's files were changed by hand. `sparkwright deploy` restores them.")
    return this_start


def _verify(server: Server, only: list[str], new_baseline: bool) -> Json:
    this_start = _serving(server)
    if not store.has_room(paths.VAR):
        raise Problem(f"The disk of {paths.VAR} is full, and has no room for the report. Free some space.")
    served = engine.served(this_start)
    start.await_warm_up(this_start)  # after a boot; the sentinel ends a slow start
    baseline = None if new_baseline else history.baseline(server, only)
    at = datetime.now(UTC)
    folder = history.folder(server, at.isoformat(timespec="milliseconds"))
    selection: list[str | Path] = ["--only", ",".join(only)] if only else []
    if baseline:
        store.write(folder / BASELINE, baseline)
        selection += ["--baseline", folder / BASELINE]
    written = folder / "exchanges/checks.json"
    try:
        gate.run_checks(served, written, [*selection, "--save-dir", written.parent], _progress(server).say)
    except Problem:
        shutil.rmtree(folder)
        raise
    (folder / BASELINE).unlink(missing_ok=True)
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
    _record_verdict(served, this_start, report, history.keep(server, report))
    return report


def _package_changes(then: dict[str, str], now: dict[str, str]) -> list[str]:
    """None if either run has no record of them."""
    absent = dict.fromkeys(sorted(then | now), "none")
    return changes(absent | then, absent | now, "package {}: {} -> {}") if then and now else []


def _record_verdict(served: releases.Release, this_start: engine.Running, report: Json, path: Path) -> None:
    """The gate's checks decide whether a release is verified, here as in a deploy."""
    gated = {check["name"]: check for check in report["checks"] if check["name"] in served.gate}
    failed = [f"Check {name}: {check['detail']}" for name, check in gated.items() if check["status"] != "pass"]
    if failed:
        _fail(served, "\n".join(failed) + f" Report: {path}")
    elif gated.keys() == set(served.gate):
        _pass(served, this_start, path)


def _fail(served: releases.Release, detail: str) -> None:
    """Routers turn to other hosts, but a door that is open stays so."""
    state.judge(served.server, served.id, False, detail)
    routing.withdraw(served.server)


def _pass(served: releases.Release, this_start: engine.Running, report: Path) -> None:
    detail = f"Passed {', '.join(served.gate)}."
    state.judge(served.server, served.id, True, f"{detail} Report: {report}")
    workers.tell(served, lambda worker: worker.confirm(release_id=served.id, detail=detail))
    door.open_to(this_start)
    routing.admit(served.server)
