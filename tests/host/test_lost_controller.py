"""The controller dies, or loses its connection, in every phase of an activation and of the way back."""

import pytest

from host.contract import paths
from host.contract.servers import MAIN
from tests.support.box import ANSWERS_EMPTY, RESTARTING, until

pytestmark = pytest.mark.faults
FORWARD = ["checking", "stopping", "waiting", "starting", "verifying"]
PHASES = FORWARD + [f"back: {phase}" for phase in FORWARD[1:]]


def kill_controller(box, run):
    run.process.kill()
    run.process.wait()


def cut_ssh(box, run):
    box.sh(f"read -r _ session _ <{paths.RUN}/deploy.lease; kill -KILL $session")
    run.exits(1, "The connection was lost", "run this again")


@pytest.mark.parametrize("fault", [kill_controller, cut_ssh])
def test_the_host_carries_on_and_the_next_run_follows_it(box, fault):
    before = box.status()["activations"][-1]
    run = box.deploy(**ANSWERS_EMPTY).says("Checking release")
    for phase in PHASES:
        with box.held_in(phase):
            fault(box, run)
            run = box.deploy(**ANSWERS_EMPTY).says("already under way")
            if phase.endswith("stopping"):
                box.report_memory(2)
    run.exits(1, "Check go_task:", f"Release {box.good} is serving, verified.")
    assert box.status()["activations"][-2] == before  # one activation, however many controllers


def test_with_no_controller_at_all_a_bad_release_is_rolled_back(box):
    kill_controller(box, box.deploy(**ANSWERS_EMPTY).says("Checking release"))
    until(lambda: box.phase() is None)
    assert box.status()["activations"][-1]["outcome"] == "reverted"
    box.assert_serves(box.good)
    box.sparkwright("status", "-v").exits(0, box.good, "reverted", "Check go_task:")


def test_a_killed_supervisor_goes_back(box):
    run = box.deploy(**RESTARTING)
    until(lambda: box.phase() == "starting")
    box.sh(f"systemctl kill -s KILL {MAIN.activate_unit}")
    run.exits(1, "The supervisor was killed in phase 'starting'", f"Release {box.good} is serving, verified.")
