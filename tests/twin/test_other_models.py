"""Models that the defaults do not suit are refused by name, and those that fit are not."""

import json

import pytest

from tests.support.vllm import NEWEST, OLDEST
from tests.twin.conftest import memory_refusal

pytestmark = pytest.mark.slow
PLAIN = {"speculative_tokens": 0, "reasoning_parser": "none", "tool_parser": "none", "max_model_len": 8192}
LLAMA = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "torch_dtype": "bfloat16",
    "hidden_size": 1024,
    "intermediate_size": 2048,
    "num_attention_heads": 8,
    "num_key_value_heads": None,
    "num_hidden_layers": 2,
    "max_position_embeddings": 8192,
    "vocab_size": 1000,
}
LATENT = LLAMA | {
    "architectures": ["DeepseekV2ForCausalLM"],
    "model_type": "deepseek_v2",
    "num_attention_heads": 16,
    "num_key_value_heads": 16,
    "kv_lora_rank": 512,
    "q_lora_rank": None,
    "qk_nope_head_dim": 128,
    "qk_rope_head_dim": 64,
    "v_head_dim": 128,
    "first_k_dense_replace": 2,
}


def without_think_tags(model):
    for path in model.glob("tokenizer*.json"):
        path.write_text(path.read_text().replace("think>", "muse>"))
    return model


def test_each_setting_that_a_plain_model_cannot_have_is_named_with_a_value_that_works(ask, model_with):
    model = without_think_tags(model_with(LLAMA))
    refusal = ask(model).refusal
    assert "Set spark_max_model_len to 8192 or less" in refusal
    assert "Set spark_speculative_tokens to 0" in refusal
    assert "set spark_reasoning_parser to none" in refusal
    assert "it writes <think>, which this tokenizer lacks. Set spark_recipe to plain" in refusal
    mended = {"max_model_len": 8192, "speculative_tokens": 0, "reasoning_parser": "none"}
    assert "it writes <think>" in ask(model, **mended).refusal
    works = ask(model, **mended, template="checkpoint").forecast
    assert works["cache_bytes"]["8192"] == pytest.approx(8192 * 2 * 2 * 1024, rel=0.01)  # layers, K and V, FP8


@pytest.mark.parametrize("version", [OLDEST, NEWEST])  # the newest builds Llama with its Transformers backend
def test_plain_takes_the_models_own_context_and_cache_type(ask, model_with, version):
    forecast = ask(without_think_tags(model_with(LLAMA)), recipe="plain", vllm_version=version).forecast
    assert max(map(int, forecast["cache_bytes"])) == 8192
    assert forecast["cache_bytes"]["8192"] == pytest.approx(8192 * 2 * 2 * 1024 * 2, rel=0.01)  # in 16 bits


def test_plain_names_a_checkpoint_that_has_no_template(ask, model_with):
    config = model_with(LLAMA) / "tokenizer_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"chat_template": None}))
    assert "The checkpoint has no chat template" in ask(config.parent, recipe="plain").refusal


def test_only_tags_that_the_model_never_saw_are_named(ask, model_with, tmp_path):
    config = model_with(LLAMA) / "tokenizer_config.json"
    own = "<|user|>{{ messages[0].content }}"  # no token, as in Zephyr
    config.write_text(json.dumps(json.loads(config.read_text()) | {"chat_template": own}))
    (tmp_path / "mine.jinja").write_text("<rules>{{ motto }}</rules><|im_start|><start_of_turn>" + own + "<|eot_id|>")
    mine = {"template": tmp_path / "mine.jinja", "template_kwargs": {"motto": "<|text|>"}}
    assert "it writes <start_of_turn>, <|eot_id|>, which" in ask(config.parent, recipe="plain", **mine).refusal


def test_a_template_that_raises(ask, qwen, tmp_path):
    (tmp_path / "mine.jinja").write_text("{{ raise_exception('no way') }}")
    assert "does not render: no way" in ask(qwen, template=tmp_path / "mine.jinja").refusal


def test_a_checkpoint_that_declares_an_mtp_head_and_lacks_its_weights(ask, qwen, model_with):
    model = model_with(json.loads((qwen / "config.json").read_text()))
    weights = model / "model.safetensors"
    weights.write_bytes(weights.read_bytes().replace(b"mtp.", b"not."))
    refusal = ask(model).refusal
    assert "no weights for an MTP head" in refusal and "spark_max_model_len" not in refusal


def test_latent_attention_is_counted_at_its_own_size(ask, model_with):
    answer = ask(model_with(LATENT), lambda arguments: [*arguments, "--attention-backend", "TRITON_MLA"], **PLAIN)
    assert answer.forecast["cache_bytes"]["8192"] == pytest.approx(8192 * 2 * (512 + 64), rel=0.02)


def test_a_model_too_large_for_one_spark_is_told_so(ask, model_with):
    seventy_billion = {"hidden_size": 8192, "intermediate_size": 28672, "num_hidden_layers": 80}
    answer = ask(model_with(LLAMA | seventy_billion | {"num_attention_heads": 64, "num_key_value_heads": 8}), **PLAIN)
    assert "too large for one Spark" in memory_refusal(answer, **PLAIN)


def test_an_unknown_architecture(ask, model_with):
    assert "does not know the architecture" in ask(model_with({"architectures": ["Qwen9ForCausalLM"]})).refusal


def test_an_unknown_parser(ask, qwen):
    assert "no such parser: qwen9" in ask(qwen, tool_parser="qwen9").refusal
