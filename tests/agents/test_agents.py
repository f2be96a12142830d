"""The real programs, started with the lines that `connect` prints."""

import json
import re

import pytest

from rehearsal import scene
from sparkwright import KIT
from tests.agents import sandbox
from tests.agents.programs import AGENTS, give_task
from tests.agents.script import ANSWER, CLAUDE_FAMILIES, CONTEXT, DELEGATIONS, SIGN
from tests.support.vllm import make_standin, serve

slow = pytest.mark.slow


def assert_answered(run, server):
    assert (run.status, ANSWER in run.output) == (0, True), run.output + run.errors
    assert {(request.status, request.body["model"]) for request in run.requests} == {(200, server.model)}


def in_records(home, name):
    return {int(value) for file in home.rglob("*.jsonl") for value in re.findall(rf'"{name}":(\d+)', file.read_text())}


@slow
@pytest.mark.parametrize("name", AGENTS)
def test_an_agent_calls_a_tool_and_answers_from_its_result(server, name, tmp_path):
    run = give_task(server, name, f"Read the sign. {AGENTS[name].cue}", tmp_path)
    assert_answered(run, server)
    turns = [json.dumps(request.body) for request in run.requests if request.body.get("tools")]
    assert [SIGN in turn for turn in turns] == [False, True]  # only the tool can have read the sign

    if name == "Claude Code":
        assert json.loads(run.output)["modelUsage"][server.model]["contextWindow"] == CONTEXT
    elif name == "Codex":
        assert in_records(tmp_path, "model_context_window") == {CONTEXT * 95 // 100}  # it keeps a margin
        assert "metadata" not in run.errors
    elif name == "Qwen Code":
        assert in_records(tmp_path, "contextWindowSize") == {CONTEXT}
    if name != "Codex":  # it sets no limit
        assert run.requests[-1].body["max_tokens"] == CONTEXT // 4


@slow
def test_codex_edits_a_file_with_its_custom_tool(server, tmp_path):
    arguments = f"{AGENTS['Codex'].arguments} --sandbox workspace-write"
    assert_answered(give_task(server, "Codex", "Write a file. [patch]", tmp_path, arguments), server)
    assert (tmp_path / f"work/{SIGN}.txt").read_text() == "Hello\n"


@slow
def test_opencode_knows_the_context_length(server, tmp_path):
    run = give_task(server, "opencode", "spark", tmp_path, arguments="models --verbose")
    assert json.loads(run.output.partition("\n")[2])["limit"]["context"] == CONTEXT


@slow
@pytest.mark.parametrize("cue", DELEGATIONS)
def test_a_subagent_of_claude_code_gets_our_model_whichever_it_asks_for(server, cue, tmp_path):
    run = give_task(server, "Claude Code", f"Have the sign read. {cue}", tmp_path)
    assert_answered(run, server)
    subagents = json.loads(run.output)["subagent_stats"]
    assert (subagents["completed"], subagents["failed"]) == (1, 0)


@slow
@pytest.mark.parametrize("family", CLAUDE_FAMILIES)
def test_each_of_claude_codes_own_model_names_means_ours(server, family, tmp_path):
    assert_answered(give_task(server, "Claude Code", SIGN, tmp_path, arguments=f"--model {family} --print"), server)


@slow
def test_the_sandbox_holds_nothing_of_this_machine(server, tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "secret")
    script = f"tail -n +3 /proc/net/dev | cut -d: -f1; echo ${{SOME_TOKEN:-unset}}; test -e {KIT} || echo hidden"
    assert sandbox.run(script, server, tmp_path, [], {}).output.split() == ["lo", "unset", "hidden"]


@slow
@pytest.mark.faults
def test_the_rehearsal_has_room_for_the_agent_with_the_longest_prompt(tmp_path):
    model = make_standin(tmp_path / "model", f"--context={scene.AGENT_CONTEXT}", f"--answer={ANSWER}")
    settings = {name: scene.settings()[name] for name in ("spark_thinking_budget", "spark_speculative_method")}
    with serve(model, settings=settings | {"max_model_len": scene.AGENT_CONTEXT, "speculative_tokens": 3}) as server:
        assert_answered(give_task(server, "Qwen Code", "Hello", tmp_path / "home"), server)


def test_the_manual_names_the_versions_tried():
    page = (KIT / "docs/reference/agents.md").read_text()
    assert [name for name, agent in AGENTS.items() if f"`{agent.package}` | {agent.version} |" not in page] == []
