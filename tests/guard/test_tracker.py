"""The guard's tracker of budgets closes the right thought at the right place, at a cost that does not grow."""

import json
import os
import subprocess

import pytest

from sparkwright import KIT
from sparkwright.release.platforms import CPU
from sparkwright.release.serve import arguments
from sparkwright.settings import Settings
from tests.support.vllm import runtime_python

IN_USE = "The answer guard tracks thinking budgets with SparingTracker"


@pytest.fixture(scope="module")
def trial():
    command = [runtime_python(), "-m", "tests.guard.tracker_trial"]
    env = os.environ | {"PYTHONPATH": f"{KIT / CPU.plugin}:{KIT}"}
    return json.loads(subprocess.check_output(command, cwd=KIT, env=env, text=True).splitlines()[-1])


@pytest.mark.slow
def test_it_closes_each_thought_at_its_budget_and_touches_nothing_else(trial):
    assert trial["ours"]["closed"] > 1000
    assert trial["ours"]["after_a_mention"] > 30
    assert (trial["ours"]["missed"], trial["ours"]["stray"]) == (0, 0)


@pytest.mark.slow
def test_the_same_trial_finds_fault_with_vllms_own_tracker(trial):
    assert trial["vllm"]["missed"] > 0
    assert trial["vllm"]["stray"] > 0
    assert trial["vllm"]["in_a_call"] > trial["ours"]["in_a_call"] == 0


@pytest.mark.slow
def test_it_counts_a_lone_requests_budget_as_vllm_does(trial):
    assert any(trial["ours"]["plain_cases"])
    assert trial["ours"]["plain_cases"] == trial["vllm"]["plain_cases"]


@pytest.mark.slow
def test_it_sees_a_closing_tag_that_asynchronous_scheduling_delivers_late(trial):
    assert not trial["ours"]["closed_again"]


@pytest.mark.slow
def test_it_reads_a_long_response_about_once(trial):
    assert trial["ours"]["closed_at"] == [1000]
    assert trial["ours"]["looked_at"] < 2100


@pytest.mark.slow
def test_the_server_uses_it(server):
    assert IN_USE in server.log.read_text()


@pytest.mark.parametrize(
    ("change", "used"),
    [({}, True), ({"vllm_version": "0.28.0"}, False), ({"repairs": []}, False), ({"reasoning_parser": "none"}, False)],
    ids=str,
)
def test_it_is_loaded_only_into_the_vllm_that_it_was_tested_on_and_only_for_budgets(change, used):
    assert ("--worker-extension-cls" in arguments(Settings(**change), "model")) == used
