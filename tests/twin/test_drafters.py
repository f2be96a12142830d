"""The other kinds of drafter, on the default version of vLLM and the newest."""

import json
import shutil
import subprocess

import pytest

from host.contract import versions
from sparkwright.settings.kinds import draft_method
from tests.support.vllm import NEWEST, OLDEST, runtime_python
from tests.twin.test_other_models import LLAMA, PLAIN

pytestmark = [pytest.mark.slow, pytest.mark.faults]
every_version = pytest.mark.parametrize("version", [OLDEST, NEWEST])
LAYER_BYTES = 2 * (4 * 1024 * 1024 + 3 * 1024 * 2048)
EMBEDDING_BYTES = 2 * 1024 * 1024  # vLLM pads the vocabulary
NAME_METHODS = "import typing, vllm.config.speculative as s; print(*typing.get_args(s.SpeculativeMethod))"


@pytest.fixture
def draft(ask, model_with, tmp_path):
    model = model_with(LLAMA)

    def with_drafter(version, method, edit=list, **config):
        drafter = shutil.copytree(model, tmp_path / "drafter", dirs_exist_ok=True)
        (drafter / "config.json").write_text(json.dumps(LLAMA | {"num_hidden_layers": 1} | config))
        drafts = {"speculative_method": method, "speculative_tokens": 3, "vllm_version": version}
        return ask(model, edit, drafter, **PLAIN | drafts)

    return with_drafter


@every_version
def test_a_draft_model_counts_with_its_own_embeddings_and_cache(draft, version):
    forecast = draft(version, "draft_model").forecast
    assert forecast["weight_bytes"] == pytest.approx(3 * LAYER_BYTES + 4 * EMBEDDING_BYTES, rel=0.01)
    assert forecast["cache_bytes"]["8192"] == pytest.approx(8192 * 3 * 2 * 1024, rel=0.02)  # layers, K and V, FP8


@every_version
def test_a_draft_model_with_another_vocabulary_is_refused(draft, version):
    assert "same vocabulary size" in draft(version, "draft_model", vocab_size=2000).refusal


@every_version
def test_an_eagle3_head_is_planned_if_it_fits(draft, version):
    head = {"architectures": ["LlamaForCausalLMEagle3"], "num_key_value_heads": 8, "draft_vocab_size": 1000}
    assert draft(version, "eagle3", **head).forecast["weight_bytes"] > 3 * LAYER_BYTES + 2 * EMBEDDING_BYTES
    assert "hidden states of size 512" in draft(version, "eagle3", **head, hidden_size=512).refusal


@every_version
def test_lossy_drafts_are_refused_however_they_were_asked_for(draft, version):
    def lossy(arguments):
        at = arguments.index("--speculative-config") + 1
        more = {"rejection_sample_method": "synthetic", "synthetic_acceptance_length": 2}
        return [*arguments, "-s", json.dumps(json.loads(arguments[at]) | more)]

    assert "synthetic lets drafts change the answers" in draft(version, "draft_model", lossy).refusal


@every_version
def test_the_kit_knows_the_methods_that_vllm_has(version):
    names = subprocess.check_output([runtime_python(version), "-c", NAME_METHODS], text=True).splitlines()[-1].split()
    unusable = {"extract_hidden_states", "custom_class"}  # one makes no drafts, and the other takes no checkpoint
    unusable |= {"dspark"} if versions.of(version).runner == 1 else set()
    assert {draft_method(name) for name in names} - unusable == set(versions.of(version).draft_methods)


@every_version
def test_a_plain_model_is_neither_an_mtp_head_nor_a_dspark_drafter(draft, version):
    assert "This model cannot draft in that way" in draft(version, "mtp").refusal
    assert "is a LlamaForCausalLM, which cannot draft by the method dspark" in draft(version, "dspark").refusal


def test_an_option_that_vllm_lacks_is_refused_by_name(ask, model_with):
    drafts = {"speculative_method": "ngram", "speculative_tokens": 3, "speculative_options": {"lookup": 3}}
    refusal = ask(model_with(LLAMA), **PLAIN | drafts, vllm_version=NEWEST).refusal
    assert "lookup" in refusal and "correct spark_speculative_options" in refusal
