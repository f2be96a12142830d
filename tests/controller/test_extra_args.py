"""Extra arguments cannot undo the line that the kit builds."""

from pathlib import Path

import pytest

from sparkwright import inventory
from sparkwright.errors import BadInput
from sparkwright.release import serve

OFFERED = ["--allowed-origins", "--limit-mm-per-prompt", "--max-num-batched-tokens", "--worker-extension-cls"]
OFFERED += ["--attention-backend", "--kv-cache-dtype"]
NODES = [serve.Node("192.0.2.1", "eth0", []), serve.Node("192.0.2.2", "eth0", [])]


def settings_with(**variables):
    return inventory.make_target("one", [], [], variables, Path("/nonexistent")).settings


@pytest.mark.parametrize(
    "variables",
    [{}, {"spark_recipe": "qwen3.8-fast"}, {"spark_platform": "cpu", "spark_prefix_caching": False}],
    ids=["default", "fast", "cpu"],
)
def test_every_flag_of_the_line_is_refused_but_those_that_the_manual_offers(variables):
    settings = settings_with(**variables, spark_cluster="pair")
    line = serve.arguments(settings, "/weights") + serve.per_node(settings, NODES, "tensor")["001"].arguments
    flags = {word.partition("=")[0] for word in line if word.startswith("--")}
    assert len(flags) > 20
    for flag in flags - set(OFFERED):
        with pytest.raises(BadInput, match=f"spark_extra_args: remove {flag}: "):
            settings_with(**variables, spark_cluster="pair", spark_extra_args=[flag, "1"])
    for flag in OFFERED:
        assert settings_with(**variables, spark_extra_args=[flag, "1"]).extra_args == (flag, "1")


@pytest.mark.parametrize(
    "written",
    [
        "-tp 2",
        "-pp 3",
        "--tensor_parallel_size=2",
        "--scheduling-pol fcfs",
        "--no-enable-chunked-prefill",
        "-cc.mode=0",
    ],
)
def test_so_are_their_other_spellings(written):
    with pytest.raises(BadInput, match="spark_extra_args: remove "):
        settings_with(spark_extra_args=written)


def test_a_flag_that_the_kit_has_left_to_vllm_is_free():
    freed = {"spark_graph_mode": "auto", "spark_speculative_tokens": 0, "spark_max_image_pixels": "auto"}
    assert settings_with(**freed, spark_extra_args="--compilation-config {} --mm-processor-kwargs {} --seed 1")
