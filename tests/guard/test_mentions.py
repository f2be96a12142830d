"""Talking about a call is not a call, on every API."""

import pytest

from tests.guard.clients import CITY_SCHEMA, ask, both_ways, chat, every_api, repairs
from tests.guard.hasty import CALL, OTHER_TOOL, offering
from tests.guard.neighbours import complete
from tests.guard.script import (
    ANSWER,
    EXAMPLE,
    EXPLAINS,
    EXPLANATION,
    HASTY,
    HASTY_THOUGHT,
    JSON_ANSWER,
    MUSES,
    MUSING,
    REHEARSAL,
    REHEARSES,
    SHOWS,
)

pytestmark = [pytest.mark.slow, pytest.mark.newest_in_faults]
with_tools_or_none = pytest.mark.parametrize("tools", [[], [OTHER_TOOL]], ids=["no tools", "tools"])


@pytest.mark.newest(api="chat", stream=True, tools=[OTHER_TOOL])
@with_tools_or_none
@every_api
@both_ways
def test_a_thought_that_names_the_tag_keeps_its_budget_and_gets_its_answer(server, api, stream, tools):
    before = repairs(server, "budget")
    reply = ask(server, api, MUSES, stream=stream, **offering(api, tools))
    assert reply.reasoning.startswith("<tool_call>".join(MUSING))
    assert (reply.content, reply.calls, reply.cut_short) == (ANSWER, [], False)
    assert reply.completion_tokens == ask(server, api, "Hello").completion_tokens
    assert repairs(server, "budget") == before + 2


@pytest.mark.parametrize("budget", [12, 45], ids=["ends inside it", "ends after it"])
@both_ways
def test_so_does_a_thought_with_a_whole_call_in_a_fence(server, stream, budget):
    request = {"stream": stream, "thinking_token_budget": budget, "max_tokens": 100}
    reply = ask(server, "chat", REHEARSES, **request, **offering("chat", [OTHER_TOOL]))
    assert CALL.join(REHEARSAL).startswith(reply.reasoning.partition("Hmm")[0])
    assert (reply.content, reply.calls) == (ANSWER, [])
    assert reply.completion_tokens == ask(server, "chat", "Hello", **request).completion_tokens


def test_so_does_a_prefilled_thought(server):
    messages = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "<think>\n`<tool_call>`"}]
    prefill = {"messages": messages, "continue_final_message": True, "add_generation_prompt": False}
    prefill |= offering("chat", [OTHER_TOOL])
    assert ask(server, "chat", "", **prefill).content == ANSWER
    assert ask(server, "chat", "", schema=CITY_SCHEMA, **prefill).content == JSON_ANSWER


@pytest.mark.newest(strict=True, budget=8)
@pytest.mark.parametrize("budget", [7, 8, 9, 16])
@pytest.mark.parametrize("strict", [False, True], ids=["format", "format and strict tool"])
def test_a_grammar_does_not_keep_such_a_thought_from_its_answer(server, budget, strict):
    tools = offering("chat", [OTHER_TOOL | {"strict": True}] if strict else [])
    reply = ask(server, "chat", MUSES, schema=CITY_SCHEMA, thinking_token_budget=budget, max_tokens=200, **tools)
    assert (reply.content, reply.calls) == (JSON_ANSWER, [])


@pytest.mark.newest(stream=True, tools=[OTHER_TOOL])
@pytest.mark.not_newest(tools=[])  # it keeps the model from writing a tag that the grammar would reject
@with_tools_or_none
@both_ways
def test_a_grammar_leaves_the_rest_of_such_a_thought_alone(server, stream, tools):
    request = {"stream": stream, "thinking_token_budget": 16, "max_tokens": 100} | offering("chat", tools)
    reply = ask(server, "chat", MUSES, schema=CITY_SCHEMA, **request)
    assert reply.reasoning == ask(server, "chat", MUSES, **request).reasoning
    assert (reply.content, reply.calls) == (JSON_ANSWER, [])
    assert reply.completion_tokens == ask(server, "chat", "Hello", schema=CITY_SCHEMA, **request).completion_tokens


@with_tools_or_none
@every_api
@both_ways
def test_an_answer_that_names_the_tag_or_shows_a_call_arrives_whole(server, api, stream, tools):
    for cue, answer in ((EXPLAINS, "<tool_call>".join(EXPLANATION)), (SHOWS, CALL.join(EXAMPLE))):
        reply = ask(server, api, cue, stream=stream, **offering(api, tools))
        assert (reply.content, reply.calls, reply.cut_short) == (answer, [], False)


@every_api
@both_ways
def test_with_no_tools_a_call_in_the_thought_is_more_thought(server, api, stream):
    reply = ask(server, api, HASTY, stream=stream, thinking_token_budget=50, max_tokens=100)
    assert (reply.reasoning, reply.content, reply.calls) == (HASTY_THOUGHT + CALL, ANSWER, [])


@both_ways
def test_with_a_choice_of_none_a_call_is_content(server, stream):
    reply = ask(server, "chat", "Hello", stream=stream, tools="none")
    assert (reply.content, reply.calls) == (CALL, [])


def test_a_choice_of_null_is_auto(server):
    assert ask(server, "chat", "Hello", tools="auto", extra={"tool_choice": None}).calls


def test_an_answer_that_names_the_think_tag_gets_no_closing_tag(server):
    # After a token that it does not know, the stand-in writes <think> and thinks forever.
    messages = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "<think>\nA\n</think>\n\nSee"}]
    prefill = {"messages": messages, "continue_final_message": True, "add_generation_prompt": False}
    content = chat(server, "", thinking_token_budget=4, max_tokens=20, **prefill).json()["choices"][0]["message"][
        "content"
    ]
    assert content.startswith("<think>")
    assert "</think>" not in content


def test_the_guards_tracker_keeps_the_budget_of_a_raw_prompt(server):
    assert "</think>" in complete(server, f"{MUSES}<think>\n", 16, max_tokens=20)
