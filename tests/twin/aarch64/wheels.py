"""The Spark's own wheels, under emulation. Only `make aarch64` runs this file, as pytest does not look for its name."""

import json
import subprocess

import pytest

from checks.cli import main as check
from rehearsal.go_sketch import GO_SKETCH
from tests.support.vllm import NEWEST, OLDEST, make_standin, serve, write_shape
from tests.twin import test_default_release, test_fast_recipe
from tests.twin.aarch64 import emulator
from tests.twin.conftest import Machine, memory_refusal

VERSIONS = [OLDEST, NEWEST]
THINKING_TOKENS = 4  # the stand-in thinks forever, so only the guard's budget brings an answer


@pytest.fixture(scope="package")
def machine():
    return Machine(cc=[*emulator.command(), "cc"], python=emulator.python)


@pytest.mark.parametrize("version", VERSIONS)
def test_the_wheels_are_a_sparks(version):
    asked = "import importlib.metadata as m, os; print(os.uname().machine, m.distribution('vllm').read_text('WHEEL'))"
    machine, wheel = subprocess.check_output([*emulator.python(version), "-c", asked], text=True).split(maxsplit=1)
    assert machine == "aarch64" and "_aarch64" in wheel


@pytest.mark.parametrize("version", [OLDEST])
def test_the_default_recipe_has_the_forecast_that_it_has_here(ask, qwen, version):
    answer = ask(qwen, vllm_version=version)
    assert memory_refusal(answer) is None
    test_default_release.test_the_kernels(answer.forecast)
    test_default_release.test_the_weights(answer.forecast)
    test_default_release.test_the_cache(answer.forecast, qwen)


@pytest.mark.parametrize("version", [NEWEST])
def test_the_fast_recipe_has_the_forecast_that_it_has_here(ask, qwen, tmp_path, version):
    answer = ask(qwen, drafter=write_shape("dflash2", tmp_path), vllm_version=version, **test_fast_recipe.FAST)
    test_fast_recipe.test_it_passes_the_memory_gate(answer)
    test_fast_recipe.test_the_drafter_weighs_what_its_published_file_does(answer)
    test_fast_recipe.test_the_kernels_of_both_are_compiled_ahead(answer)
    test_fast_recipe.test_it_decodes_with_xqa_and_each_width_of_a_step_is_compiled_ahead(answer)


@pytest.mark.parametrize("version", VERSIONS)
def test_the_stand_in_answers_the_go_task_through_the_guard(tmp_path, version):
    vllm = [*emulator.python(version), "-m", "vllm.entrypoints.cli.main"]
    settings = {"vllm_version": version, "thinking_budget": THINKING_TOKENS}
    report = tmp_path / "report.json"
    with serve(make_standin(tmp_path / "model"), settings=settings, vllm=vllm) as server:
        flags = ["--url", server.url, "--api-key-file", server.keys_file, "--json", report, "--only", "go_task"]
        assert check([str(flag) for flag in flags]) == 0, server.log.read_text()[-8000:]
    (go_task,) = json.loads(report.read_text())["checks"]
    assert (go_task["figures"]["finish_reason"], go_task["figures"]["content_chars"]) == ("stop", len(GO_SKETCH))
