"""Every check against real vLLM: as the kit serves it, and misconfigured in the ways that people meet."""

import json
from pathlib import Path

import pytest

from checks import NAMES
from tests.checks.programs import CACHE_GO
from tests.support.vllm import make_standin, serve

pytestmark = pytest.mark.slow

# A long prompt costs the CPU the square of its length.
SHORT_CONTEXT = {"max_model_len": 8192}


@pytest.fixture(scope="module")
def plain_model(tmp_path_factory):
    return make_standin(tmp_path_factory.mktemp("model"))


def test_the_kits_server_passes(check, goroot, tmp_path, monkeypatch):
    monkeypatch.setattr("checks.suite.speed.DECODE_TOKENS", 24)
    monkeypatch.setattr("checks.suite.speed.PREFILL_TOKENS", 2048)
    model = make_standin(tmp_path / "model", "--answer", f"Here it is.\n\n```go\n{CACHE_GO}```\n")
    with serve(model, settings=SHORT_CONTEXT | {"thinking_budget": 96}) as server:
        key = ("--api-key-file", server.keys_file)
        run = check(server.url, *key, "--warm-up", "--save-dir", tmp_path / "saved")
        assert run.statuses == dict.fromkeys(NAMES, "pass") | {"vision": "skip", "drafts": "skip"}, run.out
        assert (run.status, run.report["model"]) == (0, server.model)
        assert 7000 < run.report["warm_up"]["figures"]["prompt_tokens"] < 8192
        assert not any(server.key in path.read_text() for path in (tmp_path / "saved").iterdir())

        speed = run["speed"]["figures"]
        assert speed["kv_cache_tokens"] >= 8192
        assert speed["prefix_cache_hit_rate"] > 0.9
        assert (speed["draft_acceptance"], speed["other_traffic"]) == (None, False)

        speed["samples"]["decode_tokens_per_second"] = [1e6] * 5
        speed["draft_acceptance"] = 0.7
        (tmp_path / "faster.json").write_text(json.dumps(run.report))
        run = check(server.url, *key, "--only", "speed", "--baseline", tmp_path / "faster.json")
        assert (run.status, len(run["speed"]["tries"])) == (1, 3)
        assert "MTP" in run["speed"]["cause"]
        assert "speed: pass -> fail" in run.report["changes"]

        assert "none was given" in check(server.url, "--only", "health")["health"]["cause"]


def test_stock_vllm_fails_each_check_for_its_own_reason(check, plain_model, monkeypatch):
    expected = {
        "go_task": "all 200 tokens went to reasoning",
        "efforts": "minimal, high, max rejected with HTTP 400",
        "budget": "4 of 4 requests spent all their 128 tokens on reasoning",
        "tools": "tools got HTTP 400",
        "history": "a late system message got HTTP 400",
        "streaming": "held no answer",
        "apis": "at effort high",
        "auth": "open to strangers: /invocations (HTTP 200 with no key)",
        "long_context": "read only 2,0",
    }
    settings = {"tool_parser": "none", "template": Path(__file__).with_name("strict_template.jinja")}
    flags = ["--api-key", "vllms-own-key", "--override-generation-config", '{"max_new_tokens": 200}']
    monkeypatch.setenv("OPENAI_API_KEY", "vllms-own-key")
    with serve(plain_model, *flags, guard=False, settings=settings) as server:
        assert_failures(check(server.url, "--only", ",".join(expected)), expected)


@pytest.mark.faults
def test_with_no_budget_the_go_task_spends_all_its_tokens_on_thinking(check, plain_model):
    drafts = {"speculative_method": "ngram", "speculative_tokens": 7}  # they shorten the wait
    with serve(plain_model, settings=drafts | {"thinking_budget": -1}) as server:
        figures = check(server.url, "--api-key-file", server.keys_file, "--only", "go_task")["go_task"]["figures"]
    assert (figures["finish_reason"], figures["completion_tokens"], figures["content_chars"]) == ("length", 26000, 0)


@pytest.mark.faults
def test_wrong_parsers_and_no_key(check, plain_model):
    expected = {
        "go_task": "answer was cut off",
        "tools": "the tool call came as text",
        "streaming": "reasoning seems to be streamed as content",
        "auth": "/v1/chat/completions (HTTP 200 with no key)",
    }
    settings = {"reasoning_parser": "none", "tool_parser": "hermes"}
    flags = ["--override-generation-config", '{"max_new_tokens": 48}']  # room for the tool call
    with serve(plain_model, *flags, guard=False, settings=settings) as server:
        assert_failures(check(server.url, "--only", ",".join(expected)), expected)
        assert "no reasoning parser" in check(server.url, "--only", "budget")["budget"]["detail"]


def assert_failures(run, expected):
    assert run.statuses == dict.fromkeys(expected, "fail"), run.out
    for name, diagnosis in expected.items():
        assert diagnosis in run[name]["detail"], run.out
