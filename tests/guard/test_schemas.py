"""A schema is honoured, or the client is told."""

import json
import re
from decimal import Decimal

import pytest
from pydantic import BaseModel, Field

from tests.guard.clients import CITY_SCHEMA, TOOL, TOOL_SCHEMA, ask, both_ways, chat, every_api
from tests.guard.dialects import events, responses_prompt
from tests.guard.hasty import CALLS, OTHER_TOOL, offering
from tests.guard.routes import (
    BATCH,
    CHAT,
    COMPLETIONS,
    MESSAGES,
    RESPONSES,
    body_for,
    post,
    refusal,
    with_forced_tool,
    with_schema,
)
from tests.guard.script import BOOKS, BRIEF, CLOCK, JSON_ANSWER, STALLS

pytestmark = [pytest.mark.slow, pytest.mark.newest_in_faults]
NO_ARGUMENTS = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}
ZODS_EMAIL = {
    "type": "string",
    "format": "email",
    "pattern": r"^(?!\.)(?!.*\.\.)([A-Za-z0-9_'+\-\.]*)[A-Za-z0-9_+-]@([A-Za-z0-9][A-Za-z0-9\-]*\.)+[A-Za-z]{2,}$",
}
ZODS_TUPLE = {"type": "array", "items": [{"type": "string"}, {"type": "number"}]}


class Slot(BaseModel):
    day: str
    hours: int


class Booking(BaseModel):
    slot: Slot


class Town(BaseModel):
    city: str
    tags: set[str] = set()
    price: Decimal = Field(Decimal(1), max_digits=5, decimal_places=2)
    seats: int = Field(5, multiple_of=5)


def choice_of(api, kind, name):
    if api == "messages":
        return {"auto": {"type": "auto"}, "required": {"type": "any"}, "named": {"type": "tool", "name": name}}[kind]
    named = {"type": "function"} | ({"name": name} if api == "responses" else {"function": {"name": name}})
    return named if kind == "named" else kind


@pytest.mark.newest(api="chat", stream=True, kind="required")
@pytest.mark.parametrize("kind", ["auto", "required", "named"])
@every_api
@both_ways
def test_a_tool_with_no_arguments(server, api, stream, kind):
    tool = {"name": "read_clock", "parameters": NO_ARGUMENTS} | ({"strict": True} if kind == "auto" else {})
    reply = ask(server, api, CLOCK, stream=stream, **offering(api, [tool], choice_of(api, kind, "read_clock")))
    assert (reply.calls, reply.cut_short) == ([("read_clock", {})], False)
    assert reply.completion_tokens < 25


@pytest.mark.parametrize(
    "constraint",
    [
        with_schema(CHAT, CITY_SCHEMA),
        {"response_format": {"type": "json_object"}},
        offering("chat", [{"name": "read_clock", "parameters": NO_ARGUMENTS}], "required")["extra"],
    ],
    ids=["schema", "object", "tool"],
)
def test_white_space_has_an_end(server, constraint):
    reply = chat(server, STALLS, max_tokens=40, logprobs=True, top_logprobs=1, reasoning_effort="none", **constraint)
    written = "".join(entry["token"] for entry in reply.json()["choices"][0]["logprobs"]["content"])
    assert len(re.search(r"\t+", written).group()) == 64


@pytest.mark.parametrize("strict", [False, True])
@every_api
@both_ways
def test_a_parameter_declared_by_reference_has_its_type(server, api, stream, strict):
    tool = {"name": "book_room", "parameters": Booking.model_json_schema(), "strict": strict}
    reply = ask(server, api, BOOKS, stream=stream, **offering(api, [tool]))
    assert reply.calls == [("book_room", {"slot": {"day": "Monday", "hours": 2}})]


@pytest.mark.newest(api="responses", stream=True)
@pytest.mark.parametrize("strict", [False, True])
@every_api
@both_ways
def test_beside_a_format_a_tool_can_be_called_and_an_answer_follows_the_format(server, api, stream, strict):
    def reply(tool):
        return ask(
            server, api, "Hello", stream=stream, schema=CITY_SCHEMA, **offering(api, [tool | {"strict": strict}])
        )

    called, answered = reply({"name": TOOL, "parameters": TOOL_SCHEMA}), reply(OTHER_TOOL)
    assert (called.content, called.calls) == ("", CALLS)
    assert (answered.content, answered.calls) == (JSON_ANSWER, [])


@every_api
@both_ways
def test_guided_json(server, api, stream):
    assert ask(server, api, BRIEF, stream=stream, guided_json=CITY_SCHEMA).content == JSON_ANSWER


@pytest.mark.parametrize(
    "field", [{"guided_choice": ["yes"]}, {"guided_regex": "yes"}, {"guided_grammar": 'root ::= "yes"'}], ids=str
)
def test_its_kin(server, field):
    assert {ask(server, api, BRIEF, **field).content for api in ("chat", "responses")} == {"yes"}
    assert post(server, COMPLETIONS, body_for(server, COMPLETIONS, **field)).json()["choices"][0]["text"] == "yes"
    assert "output_config.format" in refusal(server, MESSAGES, body_for(server, MESSAGES, **field))


@every_api
@both_ways
def test_ordinary_schemas_of_pydantic_and_zod(server, api, stream):
    schema = Town.model_json_schema()
    schema["properties"] |= {"email": ZODS_EMAIL, "pair": ZODS_TUPLE}
    assert ask(server, api, BRIEF, stream=stream, schema=schema).content == JSON_ANSWER


def last_event(server, path, body):
    return post(server, path, body | {"stream": True}).text.removesuffix("data: [DONE]\n\n").strip().split("\n\n")[-1]


@pytest.mark.parametrize("path", [CHAT, BATCH, RESPONSES, MESSAGES, COMPLETIONS])
def test_an_answer_that_breaks_what_the_grammar_cannot_enforce_ends_in_an_error(server, path):
    schema = CITY_SCHEMA | {"properties": {"city": {"type": "string", "pattern": "^(?!Paris)"}}}
    body = body_for(server, path, *(["</think>"] if path == COMPLETIONS else []), **with_schema(path, schema))
    assert 'answer breaks its schema: at $.city, "Paris" does not match' in refusal(server, path, body)
    assert path == BATCH or "breaks its schema" in last_event(server, path, body)


@pytest.mark.parametrize("path", [CHAT, RESPONSES, MESSAGES])
def test_so_does_a_strict_call(server, path):
    schema = TOOL_SCHEMA | {"properties": {"room": {"type": "string", "not": {"const": "B12"}}}}
    body = body_for(server, path, "Hello", **with_forced_tool(path, schema))
    assert f"call of `{TOOL}` breaks its schema: at $.room" in refusal(server, path, body)
    assert "breaks its schema" in last_event(server, path, body)


def test_a_pattern_that_takes_for_ever_to_check_is_cut_short(server):
    schema = CITY_SCHEMA | {"properties": {"city": {"type": "string", "pattern": r"(?=)(?:(?:.?|.?){40}){40}(?!)"}}}
    assert "could not be checked" in refusal(server, CHAT, body_for(server, CHAT, **with_schema(CHAT, schema)))


@both_ways
@pytest.mark.parametrize(("stop", "status"), [("12", "incomplete"), ("</tool_call>", "completed")])
def test_on_responses_a_call_that_a_stop_string_cuts_is_no_whole_one(server, stream, stop, status):
    tools = [{"type": "function", "name": TOOL, "parameters": TOOL_SCHEMA}]
    reply = post(server, RESPONSES, body_for(server, RESPONSES, "Hello", tools=tools, stop=[stop], stream=stream))
    found = events(reply) if stream else [{"response": reply.json()}]
    items = [
        *found[-1]["response"]["output"],
        *(each["item"] for each in found if each.get("type", "").endswith("item.done")),
    ]
    calls = {(item["status"], item["arguments"]) for item in items if item["type"] == "function_call"}
    assert calls == {(status, '{"room": "B12"}' if status == "completed" else '{"room": "B')}
    assert found[-1]["response"]["status"] == status


@pytest.mark.parametrize("reference", [{"type": "item_reference", "id": "rs_1"}, {"id": "msg_1"}], ids=str)
def test_a_reference_to_a_stored_item_says_what_to_send(server, reference):
    body = body_for(server, RESPONSES) | {"input": [{"role": "user", "content": "Hello"}, reference]}
    assert "Send `store: false`" in refusal(server, RESPONSES, body)


@pytest.mark.newest
def test_every_item_that_needs_no_stored_state_reaches_the_model(server):
    def text(words):
        return {"type": "output_text", "text": words, "annotations": []}

    done = {"id": "i", "call_id": "c", "status": "completed"}
    items = [
        {
            "type": "message",
            "role": "assistant",
            "content": [text("w01"), text("w02"), {"type": "refusal", "refusal": "w03"}],
        },
        {"type": "message", "role": "assistant", "content": []},
        {"type": "web_search_call", **done, "action": {"type": "search", "query": "w04"}},
        {"type": "file_search_call", **done, "queries": ["w05"], "results": [{"text": "w06"}]},
        {"type": "code_interpreter_call", **done, "code": "w07", "outputs": [{"type": "logs", "logs": "w08"}]},
        {"type": "image_generation_call", **done, "result": "AAAA", "revised_prompt": "w09"},
        {"type": "mcp_list_tools", "id": "i", "server_label": "w10", "tools": []},
        {"type": "mcp_call", "id": "i", "name": "w11", "arguments": "{}", "server_label": "s", "output": "w12"},
        {"type": "local_shell_call", **done, "action": {"type": "exec", "command": ["w13"], "env": {}}},
        {"type": "local_shell_call_output", "id": "c", "output": "w14"},
        {"type": "shell_call", **done, "action": {"commands": ["w15"]}},
        {"type": "shell_call_output", **done, "output": [{"stdout": "w16", "stderr": ""}]},
        {"type": "apply_patch_call", **done, "operation": {"type": "delete_file", "path": "w17"}},
        {"type": "apply_patch_call_output", **done, "output": "w18"},
        {"type": "computer_call", **done, "action": {"type": "type", "text": "w19"}},
        {"type": "tool_search_call", **done, "execution": "client", "arguments": {"query": "w20"}},
        {"type": "additional_tools", "role": "developer", "tools": [{"type": "function", "name": "w21"}]},
        {"type": "reasoning", "encrypted_content": "secret", "content": [{"type": "reasoning_text", "text": "w22"}]},
        {"role": "assistant", "content": "w23"},
        {"type": "agent_message", "content": [{"type": "input_text", "text": "w24"}]},
        {"type": "agent_message", "content": [{"type": "encrypted_content", "encrypted_content": "w25"}]},
        {"role": "user", "content": "Go on"},
    ]
    prompt = responses_prompt(server, [{"role": "user", "content": "Hello"}, *items])
    assert [number for number in range(1, 26) if f"w{number:02}" not in prompt] == []


def test_a_schema_given_as_text(server):
    assert ask(server, "chat", BRIEF, guided_json=json.dumps(CITY_SCHEMA)).content == JSON_ANSWER
