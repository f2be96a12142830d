"""What vLLM's own CUDA platform makes of the recipes of further models, each with its real dimensions, on a GB10."""

from dataclasses import dataclass, field

import pytest

from host.contract.memory import GIB
from sparkwright.settings import Settings
from tests.support.vllm import write_shape
from tests.twin.conftest import memory_refusal

pytestmark = pytest.mark.slow


@dataclass
class Expected:
    weights_gib: float  # on one node, from what has been published
    token_bytes: int  # in the cache: layers of full attention, times K and V, times heads, times a head's bytes
    other_cache_gib: float  # windows, recurrent states and padding, for one full context
    kernel: str  # which vLLM chooses without being told
    builds: str
    settings: dict = field(default_factory=dict)


EXPECTED = {
    # The files, less an MTP head that is not loaded.
    "qwen3.6-35b": Expected(21.82 - 1.57, 10 * 2 * 2 * 256, 0.1, "MarlinExperts", "sampling attention FP8 cuBLAS"),
    # The same, and the drafter's.
    "qwen3.8-nvidia": Expected(
        20.4 - 0.79 + 3.58,
        16 * 2 * 4 * 256,
        2.0,
        "FlashInferCutlassNvFp4LinearKernel",
        "sampling top-k attention XQA FP4 FP8 cuBLAS",
    ),
    "qwen3.8-flash-next": Expected(
        123.57 / 2, 13 * 2 * 1 * 512, 0.7, "FlashInferExperts", "sampling expert", {"cluster": "pair"}
    ),
    "gemma4-26b": Expected(17.5, 5 * 2 * 2 * 512, 1.7, "FlashInferExperts", "sampling expert"),
    # What vLLM said that it had loaded, on a Spark.
    "gpt-oss-120b": Expected(66.1, 18 * 2 * 8 * 128, 0.6, "MarlinExperts", "sampling"),
    "nemotron3.5-lightning": Expected(
        17.8, 6 * 2 * 2 * 128, 0.15, "MarlinExperts", "sampling attention XQA FP8 cuBLAS"
    ),
}
IN_CI, *THE_OTHERS = EXPECTED


@pytest.fixture(scope="module", params=[IN_CI, *(pytest.param(name, marks=pytest.mark.faults) for name in THE_OTHERS)])
def recipe(request):
    return request.param


@pytest.fixture(scope="module")
def settings(recipe):
    return {"recipe": recipe, **EXPECTED[recipe].settings}


@pytest.fixture(scope="module")
def answer(ask, recipe, settings, tmp_path_factory):
    drafter = write_shape("dflash2", tmp_path_factory.mktemp("drafter")) if Settings(**settings).draft_model else None
    return ask(write_shape(recipe, tmp_path_factory.mktemp(recipe)), drafter=drafter, **settings)


def test_the_weights_are_as_published(answer, recipe):
    assert answer.forecast["weight_bytes"] / GIB == pytest.approx(EXPECTED[recipe].weights_gib, rel=0.02)


def test_the_cache(answer, recipe):
    tokens = max(map(int, cache := answer.forecast["cache_bytes"]))
    expected = tokens * EXPECTED[recipe].token_bytes + EXPECTED[recipe].other_cache_gib * GIB
    assert cache[str(tokens)] == pytest.approx(expected, rel=0.05)


def test_vllm_chooses_a_kernel_for_the_quantised_layers(answer, recipe):
    assert EXPECTED[recipe].kernel in answer.forecast["kernels"]


def test_the_kernels_that_are_compiled_ahead(answer, recipe):
    assert {build["title"].split()[0] for build in answer.forecast["builds"]} == set(EXPECTED[recipe].builds.split())


def test_it_passes_the_memory_gate(answer, settings):
    assert memory_refusal(answer, **settings) is None
    assert "raise spark_memory_fraction" in memory_refusal(answer, **settings, memory_fraction=0.15)
