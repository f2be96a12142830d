"""The host comes back by itself when the cause of its trouble is gone, and loses nothing meanwhile."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from host.contract import paths
from host.contract.servers import MAIN
from rehearsal import scene
from tests.support.box import RESTARTING, until
from tests.support.disk import small_disk

SITE = f"{paths.RUNTIMES}/*/lib/*/site-packages"
CUT_BYTECODE = f"truncate -s 100 {SITE}/starlette/__pycache__/routing.*.pyc"


def await_crash(box, action):
    before = box.stored_state().get("crashes", [])[-1:]
    action()
    until(lambda: box.stored_state()["crashes"][-1:] != before)


def test_a_crash_on_a_full_disk_is_survived_and_shown(box):
    with small_disk(box) as disk:
        disk.fill()
        start = box.engine_start()
        box.signal_engine_core("KILL")
        until(lambda: box.engine_start() not in (start, "") and box.sh(f"ls {MAIN.ready} || true"), every=1)
        assert box.ask() == scene.ANSWER
        box.sparkwright("status", "-v").exits(0, "Crashes", "EngineDeadError", "The disk is full")
        box.sparkwright("verify").exits(1, "is full")
        disk.free()
        until(lambda: not box.sh(f"ls {MAIN.unsaved_state} || true"), every=1)
        assert "EngineDeadError" in box.sh(f"cat {MAIN.state_copy}")


def test_damaged_records_stop_nothing_and_mislead_nobody(box):
    start, good = box.engine_start(), box.status()["good_releases"]
    box.sh(f": >{MAIN.state}; rm {MAIN.current}")
    box.sparkwright("status").exits(0, "is serving, verified", box.good, "its copy took its place")
    until(lambda: box.sh(f"cat {MAIN.state}") and box.sh(f"readlink {MAIN.current} || true"), every=1)
    assert box.stored_state()["good"] == good

    box.sh(f"cp {MAIN.current}/manifest.json /run/whole; truncate -s 300 {MAIN.current}/manifest.json")
    box.sh(f"systemctl restart {paths.SENTINEL_UNIT}")
    box.sparkwright("status").exits(1, "is serving, UNVERIFIED", box.good, "are damaged")
    assert box.sh(f"systemctl show --value -p NRestarts {paths.SENTINEL_UNIT}") == "0"
    box.sh(f"cp /run/whole {MAIN.current}/manifest.json; truncate -s 5000 {paths.PROGRAM}")
    box.sparkwright("status").exits(1, "supervisor on this host is damaged", "sparkwright deploy")
    box.deploy().exits(0)
    assert box.engine_start() == start


def test_a_deploy_repairs_a_runtime_that_has_lost_a_module(box):
    box.sh(f"rm {SITE}/starlette/routing.py")
    box.deploy(**RESTARTING).exits(0, "Installing starlette again", "is serving, verified")
    box.good, box.settings = box.status()["release"], box.settings | RESTARTING


@pytest.mark.faults
def test_a_deploy_repairs_bytecode_that_was_cut_short(box):
    box.sh(CUT_BYTECODE)
    box.deploy(spark_max_num_seqs=3).exits(0, "Installing starlette again", "is serving, verified")
    box.settings |= {"spark_max_num_seqs": 3}
    box.good = box.status()["release"]


@pytest.mark.faults
def test_the_host_repairs_its_runtime_with_no_controller(box):
    box.sh(f"rm {paths.RUNTIMES}/*/bin/vllm; echo 'raise OSError' >$(ls {SITE}/uvicorn/config.py)")
    box.sh(CUT_BYTECODE)  # only a second, thorough repair finds it
    await_crash(box, lambda: box.signal_engine_core("KILL"))
    box.assert_serves(box.good)
    events = str(box.status()["events"])
    assert "uvicorn, vllm" in events and "starlette" in events


@pytest.mark.faults
def test_a_runtime_that_the_host_cannot_repair_is_repaired_by_the_next_deploy(box):
    box.sh(f"rm {SITE}/starlette/routing.py; ip route del default")
    box.signal_engine_core("KILL")
    until(lambda: "could not repair" in (box.status()["down_because"] or ""), every=2)
    box.sh("ip route add default via 10.0.2.2")
    box.deploy().exits(0)


@pytest.mark.faults
def test_restarts_go_on_past_seven_crashes_with_growing_pauses(box):
    box.sh(f"systemctl reset-failed {MAIN.unit}")
    for _ in range(8):
        until(box.engine_start)
        await_crash(box, lambda: box.sh(f"systemctl kill --kill-whom=main -s KILL {MAIN.unit}"))
        until(lambda: not box.engine_start())
    box.sparkwright("status").exits(1, "starts by itself", ", the last ")
    box.sparkwright("status", "-v").exits(1, "status=9/KILL")
    assert "min" in box.sh(f"systemctl show --value -p RestartUSecNext {MAIN.unit}")
    box.assert_serves(box.good)
    until(lambda: box.sh(f"systemctl show --value -p RestartUSecNext {MAIN.unit}") == "2s", every=2)


@pytest.mark.faults
def test_a_disk_that_fills_during_the_start_of_an_upgrade_is_named_and_survived(box):
    with small_disk(box) as disk:
        upgrade = box.deploy(spark_max_num_seqs=5).says("Starting release")
        disk.fill()
        assert "was killed" not in upgrade.exits(0, "is serving, verified")
        box.sparkwright("status").exits(0, "The disk is full")


@pytest.mark.faults
@pytest.mark.parametrize("killed", [False, True], ids=["alone", "with the supervisor killed"])
def test_a_pending_release_whose_manifest_is_damaged_is_given_up(box, killed):
    upgrade = box.deploy(spark_max_num_seqs=6).says("Checking release")
    with box.held_in("checking"):
        box.sh(f": >{MAIN.releases}/{box.stored_state()['activations'][-1]['release']}/manifest.json")
        if killed:
            box.sh(f"systemctl kill -s KILL {MAIN.activate_unit}")
    upgrade.exits(1, "was killed" if killed else "is damaged or gone", f"Release {box.good} is serving, verified.")


@pytest.mark.faults
def test_with_the_state_and_its_copy_lost_no_release_is_pruned(box):
    box.deploy(spark_gate="health,auth").exits(0)
    box.deploy().exits(0)
    good, on_disk = box.status()["good_releases"], box.sh(f"ls {MAIN.releases}")
    box.sh(f"rm {MAIN.state_copy} {MAIN.reports}/2*-{good[1]}.json; : >{MAIN.state}")
    assert good[1] in box.sparkwright("status").exits(1, "UNVERIFIED").partition("never pruned:")[2]
    box.deploy().exits(0)
    assert box.sh(f"ls {MAIN.releases}") == on_disk
    box.sparkwright("rollback", good[1]).exits(0)


@pytest.mark.faults
def test_a_request_that_is_running_at_two_deaths_is_refused_and_others_are_not(box):
    def suspect():
        return box.ask("A suspect", max_tokens=3900, thinking_token_budget=-1)

    for _ in range(2):
        start = box.engine_start()
        with ThreadPoolExecutor() as pool:
            pool.submit(suspect)
            box.sh(
                f"timeout 60 sh -c 'until ls {MAIN.guard_notes}/running-*; do sleep 0.05; done';"
                f"systemctl kill --signal KILL --kill-whom main {MAIN.unit}"
            )
        until(lambda start=start: box.engine_start() not in (start, ""))
        box.assert_serves(box.good)
    with pytest.raises(AssertionError, match="HTTP Error 400"):
        suspect()
