"""Ways to draft that models' makers publish, and that no shipped recipe uses."""

import json

import pytest

from host.contract.memory import GIB
from tests.support.vllm import NEWEST, write_shape
from tests.twin.test_other_models import LLAMA, PLAIN

pytestmark = pytest.mark.slow
GEMMA = LLAMA | {
    "architectures": ["Gemma4ForCausalLM"],
    "model_type": "gemma4_text",
    "num_key_value_heads": 8,
    "head_dim": 128,
    "global_head_dim": 128,
    "hidden_size_per_layer_input": 0,
    "vocab_size_per_layer_input": 0,
    "layer_types": ["sliding_attention", "full_attention"],
}
ASSISTANT = {
    "architectures": ["Gemma4AssistantForCausalLM"],
    "model_type": "gemma4_assistant",
    "backbone_hidden_size": 1024,
    "text_config": GEMMA | {"hidden_size": 256},
}


def test_gemmas_assistant_counts_with_its_own_weights_and_shares_the_models_cache(ask, model_with, tmp_path):
    model, assistant = model_with(GEMMA), tmp_path / "assistant"
    assistant.mkdir()

    def with_assistant(**changes):
        (assistant / "config.json").write_text(json.dumps(ASSISTANT | changes))
        return ask(model, drafter=assistant, **PLAIN | {"speculative_tokens": 4}, vllm_version=NEWEST)

    alone, drafting = ask(model, **PLAIN, vllm_version=NEWEST).forecast, with_assistant().forecast
    layers, projections = 2 * (2 * 256 * 1024 + 3 * 256 * 2048), 3 * 256 * 1024  # it has no keys and values of its own
    assert drafting["weight_bytes"] - alone["weight_bytes"] == pytest.approx(2 * (layers + projections), rel=0.01)
    assert drafting["cache_bytes"]["8192"] == pytest.approx(alone["cache_bytes"]["8192"], rel=0.02)
    assert "hidden states of size 512, and the model's are 1024" in with_assistant(backbone_hidden_size=512).refusal


def test_a_dspark_drafter_counts_with_its_markov_head_and_drafts_a_whole_block(ask, qwen, tmp_path):
    drafter = write_shape("dflash2", tmp_path)
    config = json.loads((drafter / "config.json").read_text()) | {"architectures": ["Qwen3DSparkModel"]}

    def forecast(markov_rank):
        (drafter / "config.json").write_text(json.dumps(config | {"markov_rank": markov_rank}))
        return ask(qwen, drafter=drafter, recipe="qwen3.8-fast", speculative_method="dspark").forecast

    small, large = forecast(64), forecast(128)
    assert large["weight_bytes"] - small["weight_bytes"] == 2 * 2 * 64 * config["vocab_size"]  # two tables, in 16 bits
    drafters_xqa = [build["title"] for build in large["builds"] if "head_dim_128_head_group" in build["file"]]
    assert drafters_xqa == ["XQA 7-token"]


def test_an_mtp_head_in_16_bits_takes_its_own_moe_backend(ask, tmp_path):
    model = write_shape("qwen3.6-35b", tmp_path)

    def with_backend(name):
        drafts = {"speculative_tokens": 3, "speculative_options": {"moe_backend": name}, "vllm_version": NEWEST}
        return ask(model, recipe="qwen3.6-35b", extra_args="--moe-backend marlin", **drafts)

    assert with_backend("triton").forecast["weight_bytes"] / GIB == pytest.approx(21.82, rel=0.02)  # its files
    assert "moe_backend='cutlass' is not supported for unquantized MoE" in with_backend("cutlass").log
