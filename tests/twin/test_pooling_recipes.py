"""The embedder's and the reranker's recipes, with the models' published dimensions, beside the default model."""

import json

import pytest

from host.contract.decisions import sharing
from host.contract.memory import GIB
from host.contract.servers import MAIN, Server
from host.server import forecast
from sparkwright.release import demand
from sparkwright.settings import Settings
from tests.support.vllm import NEWEST, OLDEST

pytestmark = pytest.mark.slow
QWEN3_SMALL = {
    "architectures": ["Qwen3ForCausalLM"],
    "model_type": "qwen3",
    "torch_dtype": "bfloat16",
    "hidden_size": 1024,
    "intermediate_size": 3072,
    "head_dim": 128,
    "num_attention_heads": 16,
    "num_key_value_heads": 8,
    "num_hidden_layers": 28,
    "max_position_embeddings": 32768,
    "rope_theta": 1000000,
    "tie_word_embeddings": True,
    "vocab_size": 151669,
}
PUBLISHED_BYTES = 1_191_586_416  # of the embedder's model.safetensors
MODULES = [{"path": "1_Pooling", "type": "sentence_transformers.models.Pooling"}]


def test_both_fit_beside_the_default_model(ask, qwen, model_with):
    small, demands = model_with(QWEN3_SMALL), {}
    for name, model in {"qwen3.8": qwen, "qwen3-embedding": small, "qwen3-reranker": small}.items():
        server, answer = MAIN if model == qwen else Server(name), ask(model, recipe=name)
        if not server.is_main:
            assert answer.forecast["weight_bytes"] == pytest.approx(PUBLISHED_BYTES, rel=0.001)
            assert answer.forecast["cache_bytes"]["32768"] == pytest.approx(32768 * 28 * 2 * 8 * 128 * 2, rel=0.01)
            assert answer.forecast["graph_tokens"] == 0
        expected = forecast.read(answer.log)
        wanted = demand.of(Settings(recipe=name), expected.weight_bytes, server)
        demands[server] = wanted.as_forecast(expected.weight_bytes, expected.cache_bytes)
    assert sharing.refusal(demands, 121 * GIB, 115 * GIB) is None
    assert "do not fit together" in sharing.refusal(demands, 121 * GIB, 100 * GIB)
    for further in list(demands.values())[1:]:
        assert int(further.cache_arguments(121 * GIB)[1]) > further.cache_bytes[32768]


def test_an_embedder_that_has_lost_its_poolings_file_is_refused(ask, model_with):
    model = model_with(QWEN3_SMALL)
    (model / "modules.json").write_text(json.dumps(MODULES))
    assert "vectors are wrong: 1_Pooling/config.json" in ask(model, recipe="qwen3-embedding").refusal


@pytest.mark.parametrize("version", [OLDEST, NEWEST])
def test_an_encoder_is_sized_with_no_cache(ask, model_with, version):
    bert = {"architectures": ["BertModel"], "model_type": "bert"}  # with the dimensions of BERT-base
    expected = ask(model_with(bert), task="embed", vllm_version=version).forecast
    assert expected["cache_bytes"] == {"512": 0} and expected["weight_bytes"] == pytest.approx(109e6 * 2, rel=0.02)
