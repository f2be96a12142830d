"""How a model is spread over a cluster, from its config.json."""

import json

import pytest

from host.contract.manifest import Checkpoint
from host.records import weights
from sparkwright import KIT, release
from sparkwright.errors import Failure
from sparkwright.release import parallelism, serve
from sparkwright.settings import Settings

PLAIN = Settings(speculative_tokens=0)


@pytest.fixture
def qwen(tmp_path):
    (tmp_path / "config.json").write_bytes((KIT / "rehearsal/configs/qwen3.8.json").read_bytes())
    return Checkpoint("m", None, str(tmp_path), {}, 24 << 30)


def build(checkpoint, size, settings=PLAIN):
    nodes = [serve.Node(f"192.0.2.{rank}", "link", []) for rank in range(size)]
    return release.build(settings, "a", checkpoint, nodes, dimensions=weights.dimensions(checkpoint))


@pytest.mark.parametrize(
    ("size", "split"), [(2, "tensor"), (3, "pipeline"), (4, "tensor"), (6, "pipeline"), (8, "tensor"), (12, "pipeline")]
)
def test_qwen_goes_by_tensors_where_its_heads_divide(qwen, size, split):
    built = build(qwen, size)
    for rank, line in enumerate(json.loads(built.files["manifest.json"])["nodes"].values()):
        headless = " --headless" if rank else ""
        expected = (
            f"--{split}-parallel-size {size} --nnodes {size} --node-rank {rank}{headless} --master-addr 192.0.2.0"
        )
        assert " ".join(line["arguments"]).startswith(expected)
        assert ("--no-async-scheduling" in line["arguments"]) == (split == "pipeline")
    assert built.manifest.memory.weight_bytes == qwen.weight_bytes // size


def test_a_pipeline_on_the_second_runner_is_asynchronous_on_every_node(qwen):
    built = build(qwen, 3, Settings(speculative_tokens=0, vllm_version="0.36.0"))
    lines = json.loads(built.files["manifest.json"])["nodes"].values()
    assert ["--async-scheduling" in line["arguments"] for line in lines] == [True] * 3


@pytest.mark.parametrize(
    ("changed", "split"),
    [
        ({}, "tensor"),
        ({"vocab_size": 49100}, "tensor"),
        ({"vocab_size": 32000}, "pipeline"),
        ({"intermediate_size": 1024}, "pipeline"),
        ({"num_key_value_heads": 1}, "tensor"),
    ],
)
def test_the_other_sizes_that_vllm_cuts_up_must_divide_too(changed, split):
    sizes = {"num_attention_heads": 9, "num_key_value_heads": 3, "intermediate_size": 1536, "vocab_size": 49152}
    assert parallelism.choose(PLAIN, sizes | changed, 3) == split


def test_drafts_are_refused_in_a_pipeline_with_the_sizes_that_keep_them(qwen):
    with pytest.raises(
        Failure, match=r"num_key_value_heads, 4, does not divide by 3.*: 1, 2, 4, 8\. Or set spark_spec"
    ):
        build(qwen, 3, Settings())
    assert build(qwen, 4, Settings())


def test_a_model_that_divides_neither_way_is_refused():
    with pytest.raises(Failure, match="too few layers for one: 2"):
        parallelism.choose(PLAIN, {"num_attention_heads": 2, "num_hidden_layers": 2}, 3)


@pytest.mark.parametrize("config", ["[]", '{"text_config": 1}', '{"num_attention_heads": "many"}', "{"])
def test_a_config_that_says_nothing_is_left_to_the_dry_run(qwen, tmp_path, config):
    (tmp_path / "config.json").write_text(config)
    assert "--tensor-parallel-size" in build(qwen, 3).manifest.nodes["000"].arguments
