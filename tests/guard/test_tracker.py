"""The guard's tracker of budgets decides as vLLM's own does, at a cost that does not grow with the response."""

import json
import os
import subprocess

import pytest

from sparkwright import KIT
from sparkwright.platforms import CPU
from sparkwright.serve import arguments
from sparkwright.settings import Settings
from tests.support.vllm import runtime_python

IN_USE = "The answer guard tracks thinking budgets with SparingTracker"


@pytest.fixture(scope="module")
def trial():
    command = [runtime_python(), "-m", "tests.guard.tracker_trial"]
    env = os.environ | {"PYTHONPATH": str(KIT / CPU.plugin)}
    return json.loads(subprocess.check_output(command, cwd=KIT, env=env, text=True).splitlines()[-1])


@pytest.mark.slow
def test_it_closes_each_thought_where_vllm_would(trial):
    assert trial["closed"] > 1000
    assert trial["disagreements"] == 0


@pytest.mark.slow
def test_vllm_searches_a_long_response_only_around_its_closing_tag(trial):
    assert trial["closed_at"] == [1000]
    assert trial["consulted"] <= 4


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
