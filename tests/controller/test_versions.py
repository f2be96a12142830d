"""What the controller makes of each version of vLLM."""

import pytest

from host.contract import versions
from roles import preflight
from sparkwright import inventory
from sparkwright.deploying.survey import parse
from sparkwright.errors import BadInput
from sparkwright.release import locks, serve
from sparkwright.settings import Settings
from tests.controller.test_preflight import SPARK


def test_the_shipped_locks_are_those_of_the_tested_versions():
    wanted = {locks.name(each.version, machine) for each in versions.TESTED for machine in locks.ARCHITECTURES}
    assert {path.name for path in locks.SHIPPED.glob("vllm-*")} == wanted


@pytest.mark.parametrize(
    ("version", "runner"), [("0.9.2", 1), ("0.27.0", 1), ("0.33.1", 1), ("0.34.0rc1", 2), ("0.35.0", 2), ("1.0.0", 2)]
)
def test_only_the_first_runner_gets_its_switches(version, runner):
    settings = Settings(vllm_version=version)
    arguments = serve.arguments(settings, "/weights")
    assert ("VLLM_USE_V2_MODEL_RUNNER" in serve.environment(settings)) == (runner == 1)
    assert ("--no-async-scheduling" in arguments, "--allowed-origins" in arguments) == (runner == 1, runner == 2)
    assert "--worker-extension-cls" not in arguments  # the guard's tracker is for 0.27.1 alone


@pytest.mark.parametrize(
    ("version", "warned"), [("0.27.1", False), ("0.35.0", False), ("0.36.0", False), ("9.0.0", True)]
)
def test_an_untested_version_is_allowed_with_a_warning(tmp_path, version, warned):
    (tmp_path / "locks").mkdir()
    (tmp_path / "locks" / locks.name(version, "aarch64")).write_text(f"vllm=={version}")
    target = inventory.make_target("one", [], [], {"spark_vllm_version": version}, tmp_path)
    findings = preflight.examine(parse("".join(f"\n@@ {name}\n{text}" for name, text in SPARK.items())), target)
    assert [(each.level, each.name) for each in findings if each.level != "ok"] == [("warn", "vllm")] * warned


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"spark_extra_env": {"VLLM_USE_RUST_FRONTEND": 1}}, "would bypass the guard"),
        ({"spark_extra_args": "--grpc-port 9000"}, "would bypass the guard"),
        ({"spark_extra_args": "--model-share-config.port 29700"}, "would offer the weights"),
        ({"spark_extra_args": "--speculative_config.rejection_sample_method fly"}, "remove --speculative-config"),
        ({"spark_extra_args": ["-s", '{"rejection_sample_method": "fly"}']}, "remove -s"),
    ],
)
def test_no_setting_bypasses_the_door_or_makes_drafts_lossy(tmp_path, setting, message):
    with pytest.raises(BadInput, match=message):
        inventory.make_target("one", [], [], {"spark_recipe": "qwen3.8-fast"} | setting, tmp_path)
