"""Qwen3.8's architecture, shrunk, with its multi-token prediction (MTP) head. Its weights are random."""

import subprocess

import pytest

from sparkwright import KIT
from tests.guard.clients import chat, metric, repairs
from tests.support.vllm import runtime_python, serve

pytestmark = pytest.mark.slow
MTP = {"spark_speculative_method": "mtp", "spark_speculative_tokens": 3, "spark_prefix_caching": True}
BUDGET = 20


def test_the_hybrid_drafts_with_its_mtp_head_and_answers(tmp_path):
    subprocess.run([runtime_python(), "-m", "rehearsal.shapes", "tiny-hybrid", tmp_path], check=True, cwd=KIT)
    # Random weights say nothing of their own, so a grammar supplies the words of the answer.
    body = {"thinking_token_budget": BUDGET, "temperature": 0, "structured_outputs": {"choice": ["Paris"]}}
    with serve(tmp_path, "--load-format", "dummy", "--skip-mm-profiling", settings=MTP) as server:
        for _ in ("new to the prefix cache", "in it"):
            choice = chat(server, "Hello " * 300, **body).json()["choices"][0]
            assert (choice["message"]["content"], choice["finish_reason"]) == ("Paris", "stop")
        assert repairs(server, "budget") == 2
        assert metric(server, "vllm:spec_decode_num_draft_tokens_total") >= BUDGET
        assert metric(server, "vllm:prefix_cache_hits_total") > 0
