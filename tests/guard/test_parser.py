"""Whatever the model writes, and however a stream is cut, each character arrives as reasoning, content or a call."""

import json
import os
import subprocess

import pytest

from sparkwright import KIT
from sparkwright.release.platforms import CPU
from tests.support.vllm import NEWEST, OLDEST, runtime_python

pytestmark = pytest.mark.slow
FAULTS = ("misread", "lost", "disagree")


@pytest.fixture(scope="module", params=[OLDEST, pytest.param(NEWEST, marks=pytest.mark.faults)])
def trial(request, moody):
    command = [runtime_python(request.param), "-m", "tests.guard.parser_trial", moody, "2000"]
    env = os.environ | {"PYTHONPATH": f"{KIT / CPU.plugin}:{KIT}"}
    return json.loads(subprocess.check_output(command, cwd=KIT, env=env, text=True).splitlines()[-1])


def test_nothing_is_misread_or_lost_and_streams_agree(trial):
    assert trial["ours"]["examples"] == {}
    assert trial["ours"]["calls"] > 300
    assert trial["ours"]["calls in soup"] > 30


def test_the_same_trial_finds_each_fault_in_vllms_own_parser(trial):
    assert set(trial["vllm"]["examples"]) == set(FAULTS)
