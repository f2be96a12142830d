"""What vLLM's own CUDA platform makes of the recipe qwen3.6-35b, with that model's dimensions, on a GB10."""

import pytest

from host.contract.memory import GIB
from tests.support.vllm import write_shape
from tests.twin.conftest import memory_refusal

pytestmark = pytest.mark.slow
RECIPE = "qwen3.6-35b"
PUBLISHED_FILES_GIB, MTP_HEAD_GIB = 21.82, 1.57  # the head's 845 million parameters, in 16 bits, are not loaded


@pytest.fixture(scope="module")
def answer(ask, tmp_path_factory):
    return ask(write_shape(RECIPE, tmp_path_factory.mktemp(RECIPE)), recipe=RECIPE)


def test_the_weights_are_the_published_files_without_the_mtp_head(answer):
    assert answer.forecast["weight_bytes"] / GIB == pytest.approx(PUBLISHED_FILES_GIB - MTP_HEAD_GIB, rel=0.02)


def test_the_cache(answer):
    full_attention = 262144 * 10 * 2 * 2 * 256  # tokens, layers, K and V, heads and their size, in FP8
    assert answer.forecast["cache_bytes"]["262144"] == pytest.approx(full_attention, rel=0.1)


def test_vllm_chooses_marlin_for_the_experts_without_being_told(answer):
    assert "'MARLIN' NvFp4 MoE backend" in answer.log


def test_the_fp8_kernels_are_compiled_ahead(answer):
    assert [build["title"] for build in answer.forecast["builds"]] == ["sampling", "attention", "FP8", "cuBLAS"]


def test_it_passes_the_memory_gate(answer):
    assert memory_refusal(answer, recipe=RECIPE) is None
    assert "raise spark_memory_fraction" in memory_refusal(answer, recipe=RECIPE, memory_fraction=0.2)
