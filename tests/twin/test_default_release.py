"""What vLLM's own CUDA platform makes of the default release, with Qwen3.8's dimensions, on a GB10."""

import json

import pytest

from host.contract.memory import GIB
from tests.support.vllm import NEWEST, OLDEST
from tests.twin.conftest import memory_refusal

pytestmark = pytest.mark.slow
STREAMS, DRAFTS, CONTEXT = 16, 3, 262144
PUBLISHED_TOKENS_PER_GIB = 28211


@pytest.fixture(scope="module")
def answer(ask, qwen):
    return ask(qwen)


@pytest.fixture(scope="module")
def forecast(answer):
    return answer.forecast


def has_graphs_for_every_stream(forecast):
    return forecast["graph_tokens"] >= STREAMS * (1 + DRAFTS)


def avoids_the_race(forecast):
    return not forecast["asynchronous"]


def loads_one_file_at_a_time(forecast):
    return forecast["loader"] == "auto"


MENDED = [has_graphs_for_every_stream, avoids_the_race, loads_one_file_at_a_time]


def test_the_kernels(forecast):
    assert forecast["kernels"] == [
        "CutlassFP8ScaledMMLinearKernel",
        "FLASHINFER",
        "FlashInferCutlassNvFp4LinearKernel",
        "FlashInferSampler",
        "GDN_ATTN",
    ]
    assert [build["title"] for build in forecast["builds"]] == ["sampling", "attention", "FP4"]
    assert all("/121a/" in build["file"] for build in forecast["builds"])


def test_the_weights(forecast):
    assert 21 < forecast["weight_bytes"] / GIB < 22  # 21.0 for the model, and its MTP head


def test_it_passes_the_memory_gate(answer):
    assert memory_refusal(answer) is None


def test_the_cache(forecast, qwen):
    assert "layer_types" not in (qwen / "config.json").read_text()  # as in other hybrids, vLLM has to work them out
    tokens_per_gib = CONTEXT / (forecast["cache_bytes"][str(CONTEXT)] / GIB)
    assert tokens_per_gib == pytest.approx(PUBLISHED_TOKENS_PER_GIB, rel=0.01)


@pytest.mark.parametrize("holds", MENDED)
def test_each_flag(forecast, holds):
    assert holds(forecast)


def test_each_of_those_fails_with_the_wrong_flag(ask, qwen):
    def wrong(arguments):
        graphs = {"cudagraph_capture_sizes": [1, 2, 4, 8, 16], "cudagraph_mode": "PIECEWISE"}
        arguments[arguments.index("--compilation-config") + 1] = json.dumps(graphs)
        arguments.remove("--no-async-scheduling")
        return [*arguments, "--load-format", "fastsafetensors"]

    forecast = ask(qwen, wrong).forecast
    assert [holds for holds in MENDED if holds(forecast)] == []


def test_a_clusters_node_holds_about_half(ask, qwen, forecast):
    node = ask(qwen, cluster="pair").forecast
    assert node["weight_bytes"] == pytest.approx(forecast["weight_bytes"] / 2, rel=0.05)
    assert node["cache_bytes"][str(CONTEXT)] == pytest.approx(forecast["cache_bytes"][str(CONTEXT)] / 2, rel=0.05)


@pytest.mark.faults
@pytest.mark.parametrize("version", [OLDEST, NEWEST])
def test_the_stages_of_a_pipeline_hold_their_own_layers_and_together_all(ask, qwen, version):
    chosen = {"vllm_version": version, "speculative_tokens": 0}
    _, middle, last = stages = [ask(qwen, cluster="lab", size=3, rank=rank, **chosen).forecast for rank in range(3)]
    whole = ask(qwen, **chosen).forecast
    assert middle["weight_bytes"] < last["weight_bytes"] < whole["weight_bytes"] / 2  # the last has the output layer
    assert whole["weight_bytes"] <= sum(each["weight_bytes"] for each in stages) < 1.4 * whole["weight_bytes"]
    cache = sum(each["cache_bytes"][str(CONTEXT)] for each in stages)
    assert cache == pytest.approx(whole["cache_bytes"][str(CONTEXT)], rel=0.15)
