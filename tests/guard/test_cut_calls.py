"""A call that ran out of tokens says so, and the conversation goes on when the client sends it back."""

import json
import re

import pytest

from tests.guard.clients import TOOL, TOOL_SCHEMA, both_ways
from tests.guard.dialects import ROUTES, Chat, chat_prompt, dialect, events, post, prompt_length, responses_prompt
from tests.guard.script import BRIEF

pytestmark = pytest.mark.slow
HELLO = [{"role": "user", "content": "Hello"}]
CHAT_TOOLS = [{"type": "function", "function": {"name": TOOL, "parameters": TOOL_SCHEMA}}]
NAMED = {"type": "function", "function": {"name": TOOL}}
BROKEN = ['{"room": "B1', '{"room": ', "room B12", '{"room": "B1"}{"room": "B2"}', '{"room": "\\ud83d"}', "[" * 2000]


def replies(server, route, **request):
    """What is sent back at each max_tokens that the whole call does not fit, and at the first that it does."""
    request |= {"thinking_token_budget": 0}
    whole = post(server, "/v1/chat/completions", HELLO, tools=CHAT_TOOLS, max_tokens=100, thinking_token_budget=0)
    for limit in range(1, whole.json()["usage"]["completion_tokens"] + 1):
        reply = post(server, route, HELLO, max_tokens=limit, max_output_tokens=limit, **request)
        yield events(reply) if request["stream"] else [reply.json()]


@pytest.mark.newest_in_faults(route="/v1/chat/completions", stream=True)
@both_ways
@pytest.mark.parametrize(
    ("route", "extra"),
    [("/v1/chat/completions", {}), ("/invocations", {"tool_choice": "required", "n": 2})],
    ids=["auto", "two required"],
)
def test_chat_says_length(server, stream, route, extra):
    *cut, whole = [
        [choice["finish_reason"] for chunk in chunks for choice in chunk["choices"] if choice.get("finish_reason")]
        for chunks in replies(server, route, stream=stream, tools=CHAT_TOOLS, **extra)
    ]
    choices = extra.get("n", 1)
    assert len(cut) > 10
    assert (cut, whole) == ([["length"] * choices] * len(cut), ["tool_calls"] * choices)


@pytest.mark.newest_in_faults(route="/v1/responses")
@pytest.mark.parametrize("route", ["/v1/chat/completions", "/v1/responses", "/v1/messages"])
def test_a_stream_with_no_tools_holds_no_part_of_a_cut_off_call(server, route):
    named = [{"role": "user", "content": TOOL}]  # the stand-in calls any tool that the prompt names
    none = {"tool_choice": {"type": "none"}} if route == "/v1/messages" else {}  # elsewhere it is the default
    for limit in range(8, 30):
        stream = post(server, route, named, stream=True, max_tokens=limit, max_output_tokens=limit, **none).text
        assert not re.search(r'"arguments"|"partial_json"|response.failed', stream), stream[-600:]


def is_json(text):
    try:
        json.loads(text)
    except json.JSONDecodeError:
        return False
    return True


@pytest.mark.newest(choice="auto", stream=True)
@pytest.mark.newest_in_faults(choice=NAMED, stream=False)
@both_ways
@pytest.mark.parametrize("choice", ["auto", NAMED], ids=["auto", "named"])
def test_no_part_of_a_call_passes_for_a_whole_one(server, stream, choice):
    found = []
    for chunks in replies(server, "/v1/chat/completions", stream=stream, tools=CHAT_TOOLS, tool_choice=choice):
        parts = [each.get("delta") or each.get("message") or {} for chunk in chunks for each in chunk["choices"]]
        functions = [call["function"] for part in parts for call in part.get("tool_calls") or []]
        assert {function.get("name") for function in functions} <= {TOOL, None}
        found.append("".join(function.get("arguments") or "" for function in functions))
    assert set(filter(is_json, found)) == {found[-2]} == {'{"room": "B12"}'}


@pytest.mark.newest(stop="12")
@both_ways
@pytest.mark.parametrize(("stop", "reason"), [("12", "stop"), ("</tool_call>", "tool_calls"), ("absent", "tool_calls")])
def test_a_call_that_a_stop_string_cuts_is_no_whole_one(server, stream, stop, reason):
    request = {"tools": CHAT_TOOLS, "stop": [stop], "max_tokens": 100, "thinking_token_budget": 0}
    reply = post(server, "/v1/chat/completions", HELLO, stream=stream, **request)
    choices = [choice for chunk in (events(reply) if stream else [reply.json()]) for choice in chunk["choices"]]
    parts = [each.get("delta") or each.get("message") or {} for each in choices]
    calls = [call for part in parts for call in part.get("tool_calls") or []]
    arguments = "".join(call["function"].get("arguments") or "" for call in calls)
    assert (choices[-1]["finish_reason"], is_json(arguments)) == (reason, reason == "tool_calls")


@pytest.mark.newest_in_faults
@both_ways
def test_messages_says_max_tokens(server, stream):
    found = replies(server, "/v1/messages", stream=stream, tools=[{"name": TOOL, "input_schema": TOOL_SCHEMA}])
    *cut, whole = [(chunks[-2]["delta"] if stream else chunks[0])["stop_reason"] for chunks in found]
    assert (set(cut), whole) == ({"max_tokens"}, "tool_use")


@pytest.mark.newest_in_faults(stream=True)
@both_ways
def test_responses_says_incomplete_in_the_response_the_call_and_the_last_event(server, stream):
    def statuses(chunks):
        response = chunks[-1].get("response", chunks[-1])
        done = [chunk["item"] for chunk in chunks if chunk.get("type") == "response.output_item.done"]
        items = [item for item in (*response["output"], *done) if item["type"] == "function_call"]
        calls = [item["status"] for item in items]
        assert all(is_json(item["arguments"]) == (item["status"] == "completed") for item in items)
        return [response["status"], *([chunks[-1]["type"].removeprefix("response.")] if stream else []), *calls]

    tools = [{"type": "function", "name": TOOL, "parameters": TOOL_SCHEMA}]
    *cut, whole = map(statuses, replies(server, "/v1/responses", stream=stream, tools=tools))
    assert {status for found in cut for status in found} == {"incomplete"}
    assert len(cut[-3]) == len(whole) == (4 if stream else 2)
    assert set(whole) == {"completed"}


def replayed(route, arguments):
    words = dialect(route)
    return [*HELLO, words.call(arguments), words.result(words.text(f"Error {BRIEF}"))]


@pytest.mark.newest
@pytest.mark.parametrize("arguments", BROKEN, ids=lambda text: text[:20])
def test_broken_arguments_reach_the_model_as_they_were(server, arguments):
    prompts = [chat_prompt(server, replayed("/tokenize", arguments))]
    prompts.append(responses_prompt(server, replayed("/v1/responses", arguments)))
    for prompt in prompts:
        assert arguments.removeprefix('{"room": "').removesuffix('"}') in prompt.partition(f"<function={TOOL}>")[2]


@pytest.mark.newest
@pytest.mark.not_newest(route="/v1/chat/completions/batch")
@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("arguments", [*BROKEN, [1], 5], ids=lambda given: str(given)[:20])
def test_every_route_takes_broken_arguments(server, route, arguments):
    assert prompt_length(server, route, replayed(route, arguments)) > prompt_length(server, route, replayed(route, {}))


@pytest.mark.newest
@pytest.mark.not_newest(route="/v1/chat/completions/batch")
@pytest.mark.parametrize("route", ROUTES)
def test_arguments_may_be_an_object_its_text_or_absent(server, route):
    room = {"room": "B12"}
    lengths = [prompt_length(server, route, replayed(route, given)) for given in (room, json.dumps(room), {}, None)]
    assert lengths[0] == lengths[1] > lengths[2] == lengths[3]


def test_the_half_that_a_stream_delivered_can_be_sent_back(server):
    chunks = list(replies(server, "/v1/chat/completions", stream=True, tools=CHAT_TOOLS))[-8]
    deltas = [choice["delta"] for chunk in chunks for choice in chunk["choices"]]
    half = "".join(call["function"].get("arguments", "") for delta in deltas for call in delta.get("tool_calls", []))
    with pytest.raises(json.JSONDecodeError, match="Unterminated"):
        json.loads(half)
    assert half in chat_prompt(server, [*HELLO, Chat().call(half), *HELLO])
