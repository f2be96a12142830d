"""Qwen3.8's architecture, shrunk, with its multi-token prediction (MTP) head or DFlash2. Its weights are random."""

import pytest

from tests.guard.clients import chat, metric, repairs
from tests.support.vllm import NEWEST, serve, write_shape

pytestmark = pytest.mark.slow
MTP = {"spark_speculative_method": "mtp", "spark_speculative_tokens": 3, "spark_prefix_caching": True}
DFLASH2 = MTP | {"spark_vllm_version": NEWEST, "spark_speculative_method": "dflash", "spark_speculative_tokens": 7}
BUDGET = 20


def test_the_hybrid_drafts_with_its_mtp_head_and_answers(tmp_path):
    assert_drafts_and_answers(write_shape("tiny-hybrid", tmp_path), MTP)


@pytest.mark.faults
def test_the_hybrid_drafts_with_dflash2_on_the_newest_vllm_and_answers(tmp_path):
    drafter = {"spark_draft_model": str(write_shape("tiny-dflash2", tmp_path / "drafter"))}
    assert_drafts_and_answers(write_shape("tiny-hybrid", tmp_path / "model"), DFLASH2 | drafter)


def assert_drafts_and_answers(model, settings):
    # Random weights say nothing of their own, so a grammar supplies the words of the answer.
    body = {"thinking_token_budget": BUDGET, "temperature": 0, "structured_outputs": {"choice": ["Paris"]}}
    with serve(model, "--load-format", "dummy", "--skip-mm-profiling", settings=settings) as server:
        for _ in ("new to the prefix cache", "in it"):
            choice = chat(server, "Hello " * 800, **body).json()["choices"][0]
            assert (choice["message"]["content"], choice["finish_reason"]) == ("Paris", "stop")
        assert repairs(server, "budget") == 2
        assert metric(server, "vllm:spec_decode_num_draft_tokens_total") >= BUDGET
        assert metric(server, "vllm:prefix_cache_hits_total") > 0
