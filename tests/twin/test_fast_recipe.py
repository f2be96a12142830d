"""What vLLM's own CUDA platform makes of the recipe qwen3.8-fast, with both checkpoints' dimensions, on a GB10."""

import json
import re
import shutil

import pytest

from host.contract.memory import GIB
from sparkwright.release import sources
from sparkwright.settings import Settings
from tests.support.vllm import NEWEST, OLDEST, write_shape
from tests.twin.conftest import memory_refusal

pytestmark = pytest.mark.slow
FAST = {"recipe": "qwen3.8-fast"}
STREAMS, DRAFTS, CONTEXT = 16, 7, "262144"
MODEL_GIB = 21.02  # without its MTP head


@pytest.fixture(scope="module")
def dflash2(tmp_path_factory):
    return write_shape("dflash2", tmp_path_factory.mktemp("dflash2"))


@pytest.fixture(scope="module")
def answer(ask, qwen, dflash2):
    return ask(qwen, drafter=dflash2, **FAST)


def changed(drafter, folder, **changes):
    shutil.copytree(drafter, folder, dirs_exist_ok=True)
    (folder / "config.json").write_text(json.dumps(json.loads((drafter / "config.json").read_text()) | changes))
    return folder


def test_the_drafter_weighs_what_its_published_file_does(answer):
    published = sources.drafter(Settings(**FAST)).pinned_bytes
    assert answer.forecast["weight_bytes"] - MODEL_GIB * GIB == pytest.approx(published, rel=0.02)


def test_it_passes_the_memory_gate(answer):
    assert memory_refusal(answer, **FAST) is None
    assert "raise spark_memory_fraction" in memory_refusal(answer, **FAST, memory_fraction=0.3)


def test_there_are_graphs_for_every_stream_and_its_drafts(answer):
    assert answer.forecast["graph_tokens"] >= STREAMS * (1 + DRAFTS)


def test_the_kernels_of_both_are_compiled_ahead(answer):
    builds = answer.forecast["builds"]
    titles = [build["title"] for build in builds if not build["title"].startswith("XQA")]
    assert titles == ["sampling", "top-k", "attention", "attention", "FP4"]
    assert all("/121a/" in build["file"] for build in builds)


def test_it_decodes_with_xqa_and_each_width_of_a_step_is_compiled_ahead(answer):
    assert "FlashInferXQA" in answer.forecast["kernels"]
    shape = r"xqa_input_bf16_kv_cache_e4m3_output_bf16_page_size_(\d+)_head_dim_(\d+)_head_group_ratio_(\d+)_.*_(\d+)/"
    found = [re.search(shape, build["file"]) for build in answer.forecast["builds"]]
    models = [(64, 256, 6, width) for width in range(1, DRAFTS + 2)]
    assert [tuple(map(int, each.groups())) for each in found if each] == [*models, (64, 128, 4, DRAFTS + 1)]


@pytest.mark.faults
def test_left_to_itself_vllm_would_choose_by_whether_nvidia_answers(ask, qwen, dflash2):
    answer = ask(qwen, drafter=dflash2, **FAST, extra_env={"VLLM_HAS_FLASHINFER_CUBIN": "0"})
    assert answer.lookups and "sparkwright forecast" in answer.log and "FlashInferXQA" not in answer.log


def test_a_drafter_for_another_model_is_refused(ask, qwen, dflash2, tmp_path):
    taps = json.loads((dflash2 / "config.json").read_text())["dflash_config"] | {"target_layer_ids": [1, 79]}
    other = changed(dflash2, tmp_path, hidden_size=4096, num_target_layers=80, dflash_config=taps)
    refusal = ask(qwen, drafter=other, **FAST).refusal
    for reason in ("of size 4096, and the model's are 5120", "80 layers, and this one has 64", "reads layer 79"):
        assert reason in refusal


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"vllm_version": OLDEST}, "This vLLM does not know the drafter's architecture: DFlash2DraftModel"),
        ({"speculative_method": "eagle3"}, "is a DFlash2DraftModel, which cannot draft by the method eagle3"),
    ],
)
def test_a_way_to_draft_that_cannot_work_is_refused(ask, qwen, dflash2, settings, reason):
    assert reason in ask(qwen, drafter=dflash2, **FAST, **settings).refusal


@pytest.mark.faults
def test_a_clusters_node_holds_about_half(ask, qwen, dflash2, answer):
    node, whole = ask(qwen, drafter=dflash2, **FAST, cluster="pair").forecast, answer.forecast
    assert node["weight_bytes"] == pytest.approx(whole["weight_bytes"] / 2, rel=0.08)
    assert node["cache_bytes"][CONTEXT] == pytest.approx(whole["cache_bytes"][CONTEXT] / 2, rel=0.05)


@pytest.mark.faults
def test_the_default_recipe_is_planned_on_the_newest_vllm_too(ask, qwen):
    answer = ask(qwen, vllm_version=NEWEST)
    assert 21 < answer.forecast["weight_bytes"] / GIB < 22 and memory_refusal(answer) is None
