"""The supervisor carries out what was decided."""

import os
import time
from contextlib import suppress

import pytest

from host.box import pruning, vitals
from host.box.memory_floor import MemoryFloor
from host.contract import paths
from host.contract.errors import Problem
from host.contract.memory import GIB
from host.contract.servers import MAIN
from host.records import history, releases, state, weights
from host.server import crash, engine, gate, silence, start
from host.supervisor import verification
from host.system import gpu


def test_a_release_serves_only_once_its_gate_has_passed(desk):
    good, bad = desk.deploy("a"), desk.place("b")
    desk.failing.add(bad)
    assert desk.activate(bad) == "reverted" and desk.gates == [good, bad, good]
    status = desk.status()
    assert (status.release, status.good_releases) == (good, [good])
    assert status.verified and status.ready and status.starts_at_boot and (MAIN.run / silence.LAST_ANSWER).exists()


def test_a_first_release_that_fails_is_stopped_and_does_not_start_at_boot(desk):
    desk.failing.add(bad := desk.place("a"))
    assert desk.activate(bad) == "failed"
    status = desk.status()
    assert not (status.healthy or status.ready or status.starts_at_boot)


def test_damaged_weights_are_refused_with_nothing_stopped(desk):
    good, bad = desk.deploy("a"), desk.place("b")
    (paths.CHECKPOINTS / "models--b/blobs/1").write_text("c")
    assert desk.activate(bad) == "refused" and desk.started == [good] and desk.status().ready


def test_a_start_waits_for_memory(desk):
    desk.deploy("a")
    desk.available = 10 * GIB
    with pytest.raises(Problem, match="is available"):
        desk.cut_the_power()
    assert engine.running(MAIN) is None and "is available" in state.load(MAIN).refusal


@pytest.mark.parametrize(("available", "is_killed"), [(3.1, False), (2.9, True)])
def test_the_engine_is_killed_below_the_memory_floor(desk, available, is_killed):
    served, began = releases.load(MAIN, desk.deploy("a")), time.time() - 1
    desk.available = int(available * GIB)
    MemoryFloor().enforce({engine.running(MAIN): served})
    assert bool(desk.killed) == is_killed
    assert [event.kind for event in state.load(MAIN).events] == ["out of memory"] * is_killed
    assert ("of memory was left" in str(crash.cause(MAIN, began))) == is_killed


def test_each_start_keeps_other_hosts_from_all_of_the_engines_ports(desk):
    desk.deploy("a")
    chain = desk.rules.partition("chain replies {")[2].partition("}")[0]
    assert [line.strip() for line in chain.strip().splitlines()] == [
        "type filter hook output priority filter; policy accept;",
        'oifname "lo" accept',
        "",
        'meta skuid "sparkwright" ct direction reply drop',
    ]


def test_a_failed_verification_takes_the_verdict_away_and_only_the_whole_gate_brings_it_back(desk):
    desk.failing.add(desk.deploy("a"))
    with pytest.raises(Problem, match="Verification failed: tools"):
        desk.verify()
    desk.failing.clear()
    desk.verify("health")
    assert not (desk.status().verified or desk.status().ready)
    assert history.latest(MAIN).only == ["health"] and not history.latest_of_all_checks(MAIN).passed
    desk.verify()
    assert desk.status().verified and desk.status().ready


@pytest.mark.parametrize("passes", [True, False])
def test_the_host_runs_the_gate_once_after_an_update_with_no_restart(desk, passes):
    served = releases.load(MAIN, desk.deploy("a"))
    desk.system["libc"] = "2"
    desk.failing = set() if passes else {served.id}
    assert not desk.status().verified and desk.status().ready
    verification.request_own_gate(served)
    with suppress(Problem):
        desk.run_the_verify_unit()
    verification.request_own_gate(served)
    assert desk.launched.count(MAIN.verify_unit) == 1 and desk.started == [served.id]
    assert desk.status().verified == desk.status().ready == passes


def test_an_engine_that_goes_away_in_the_hosts_own_gate_is_tried_again(desk, monkeypatch):
    def restart(*_):
        desk.cut_the_power()
        raise Problem("Check health: the connection was refused")

    served = releases.load(MAIN, desk.deploy("a"))
    desk.system["libc"] = "2"
    verification.request_own_gate(served)
    with monkeypatch.context() as patched, pytest.raises(Problem):
        patched.setattr(gate, "run", restart)
        desk.run_the_verify_unit()
    start.warm_up(engine.running(MAIN), print)
    verification.request_own_gate(served)
    assert desk.launched.count(MAIN.verify_unit) == 2
    desk.run_the_verify_unit()
    assert desk.status().verified


def test_a_fallback_is_shown_and_a_release_that_was_rolled_back_from_is_none(desk):
    first, second, _ = map(desk.deploy, "abc")
    assert desk.activate(None) == "confirmed"
    desk.cut_the_power()
    assert desk.started[-1] == second and desk.status().fallback_because is None
    desk.cut_the_power()
    assert desk.started[-1] == first and f"in place of {second}" in desk.status().fallback_because


def test_pruning_takes_only_the_checkpoint_that_no_kept_release_uses(desk):
    _, *kept = map(desk.deploy, "abc")
    pruning.prune(keep=2)
    assert {each.id for each in releases.all_readable(MAIN)} == set(kept)
    for each in kept:
        weights.check_hashes(releases.load(MAIN, each).checkpoint)
    assert not (paths.CHECKPOINTS / "models--a/blobs/1").exists()


def test_the_readings_for_alerts_and_metrics_go_on_after_a_failure(desk, monkeypatch):
    desk.deploy("a")
    monkeypatch.setattr(vitals, "EVERY_SECONDS", 0)
    monkeypatch.setattr(gpu, "read", lambda: None)
    readings, whole = vitals.poll(), MAIN.state.read_text()
    MAIN.state.write_text('{"format": 2}')
    assert "Upgrade the kit" in next(readings).text
    MAIN.state.write_text(whole)
    os.utime(MAIN.run / silence.LAST_ANSWER, (0, time.time() - 1000))
    now = next(readings)
    assert now.status.healthy and now.silent_seconds >= 1000 and now.start_timeout == 60
