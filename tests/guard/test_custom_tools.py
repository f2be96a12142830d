"""Custom tools on /v1/responses, and a list with no tools on every route."""

import pytest

from host.contract import versions
from tests.guard.clients import TOOL, TOOL_SCHEMA, both_ways, openai_client
from tests.guard.dialects import GENERATING, ROUTES, Responses, events, post, prompt_length, responses_prompt
from tests.guard.newest import worded

pytestmark = [pytest.mark.slow, pytest.mark.newest]
GRAMMAR = {"type": "grammar", "syntax": "lark", "definition": "start: /B[0-9]+/"}
CUSTOM = {"type": "custom", "name": TOOL, "description": "Reads a sign.", "format": GRAMMAR}
FUNCTION = {"type": "function", "name": TOOL, "parameters": TOOL_SCHEMA}
OTHER = {"type": "custom", "name": "knock"}
SPACE = {"type": "namespace", "name": "hall", "description": "The hall.", "tools": [OTHER]}
HELLO = [{"role": "user", "content": "Hello"}]


def respond(server, stream, **request):
    """Through the official client's own assembly of a stream, which insists on the order of events."""
    responses = openai_client(server.url, server.key).responses
    request = {"model": server.model, "input": "Hello", "max_output_tokens": 100} | request
    if not stream:
        return responses.create(**request)
    with responses.stream(**request) as streamed:
        return streamed.get_final_response()


def test_the_model_is_told_of_a_custom_tool_and_its_grammar(server):
    prompt = responses_prompt(server, HELLO, tools=[CUSTOM, SPACE])
    for words in (TOOL, "Reads a sign.", "lark grammar", GRAMMAR["definition"], '"input"', "hall__knock"):
        assert words in prompt


@both_ways
@pytest.mark.parametrize(
    "choice",
    [
        "auto",
        "required",
        {"type": "custom", "name": TOOL},
        {"type": "allowed_tools", "mode": "required", "tools": [{"type": "custom", "name": TOOL}]},
    ],
    ids=str,
)
def test_a_custom_tool_is_called_with_text(server, stream, choice):
    response = respond(server, stream, tools=[OTHER, CUSTOM], tool_choice=choice)
    made = response.output[-1]
    assert (made.type, made.name, made.input, response.status) == ("custom_tool_call", TOOL, "B12", "completed")
    echoed = response.model_dump(exclude_none=True, warnings=False)
    assert (echoed["tools"][0], echoed["tool_choice"]) == (OTHER, choice)
    if versions.of(server.version).refuses_tool_grammars:
        assert GRAMMAR["definition"] in echoed["tools"][1]["description"]
    else:
        assert echoed["tools"][1] == CUSTOM


@both_ways
@pytest.mark.parametrize(
    "choice", ["auto", {"type": "allowed_tools", "mode": "auto", "tools": [{"type": "function", "name": TOOL}]}]
)
def test_a_function_beside_a_custom_tool_stays_a_function(server, stream, choice):
    made = respond(server, stream, tools=[OTHER, FUNCTION], tool_choice=choice).output[-1]
    assert (made.type, made.arguments) == ("function_call", '{"room": "B12"}')


def test_a_custom_call_streams_as_its_own_events(server):
    found = events(post(server, "/v1/responses", HELLO, tools=[CUSTOM], stream=True, max_output_tokens=100))
    assert [event["sequence_number"] for event in found] == list(range(len(found)))
    assert "function_call" not in str(found)
    added, *deltas, done, item_done = [event for event in found if event.get("output_index") == 1]
    assert (added["item"]["type"], added["item"]["input"]) == ("custom_tool_call", "")
    assert {event["type"] for event in deltas} == {"response.custom_tool_call_input.delta"}
    assert "".join(event["delta"] for event in deltas) == done["input"] == item_done["item"]["input"] == "B12"
    assert item_done["item"]["call_id"] == added["item"]["call_id"]


def test_half_a_custom_call_is_never_completed(server):
    request = {"tools": [CUSTOM], "thinking_token_budget": 0}
    whole = post(server, "/v1/responses", HELLO, max_output_tokens=100, **request).json()["usage"]["output_tokens"]
    request["max_output_tokens"] = whole - 5
    found = events(post(server, "/v1/responses", HELLO, stream=True, **request))
    assert [event["type"] for event in found if "item" in event] == ["response.output_item.added"]
    for response in (found[-1]["response"], post(server, "/v1/responses", HELLO, **request).json()):
        assert (response["status"], response["output"]) == ("incomplete", [])


def test_a_choice_of_an_undeclared_custom_tool_is_refused(server):
    reply = post(server, "/v1/responses", HELLO, tools=[OTHER], tool_choice={"type": "custom", "name": TOOL})
    assert reply.status_code == 400
    assert worded(server, "not in `tools`") in reply.text


@pytest.mark.parametrize("tools", [[CUSTOM], []], ids=["declared", "no longer declared"])
@pytest.mark.parametrize("output", ["Library", [Responses().text("Library")]], ids=["text", "parts"])
def test_a_custom_call_in_the_history_is_rendered(server, tools, output):
    patch = '*** Begin "é"\n\\ \t end'
    history = [
        {
            "type": "custom_tool_call",
            "id": "ctc_1",
            "status": "completed",
            "call_id": "c",
            "name": TOOL,
            "input": patch,
        },
        {"type": "custom_tool_call_output", "call_id": "c", "output": output},
    ]
    prompt = responses_prompt(server, [*HELLO, *history], tools=tools)
    assert f"<function={TOOL}>\n<parameter=input>\n{patch}\n</parameter>" in prompt
    assert "<tool_response>\nLibrary\n</tool_response>" in prompt


def choice_of(route, name):
    return {"type": name.replace("required", "any")} if "/v1/messages" in route else name


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("tools", [[], None])
@pytest.mark.parametrize("choice", [None, "auto", "none"])
def test_an_empty_list_of_tools_is_no_tools(server, route, tools, choice):
    extra = {"tool_choice": choice_of(route, choice)} if choice else {}
    assert prompt_length(server, route, HELLO, tools=tools, **extra) == prompt_length(server, route, HELLO)


@pytest.mark.parametrize("route", GENERATING)
def test_a_call_cannot_be_required_of_no_tools(server, route):
    assert post(server, route, HELLO, tools=[], tool_choice=choice_of(route, "required")).status_code == 400
