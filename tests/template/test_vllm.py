"""The template inside real vLLM, started as the unit starts it, with each prompt read back from the server."""

import copy
import json
import re

import pytest
import requests
from hypothesis import example, given
from hypothesis import strategies as st

from sparkwright.template.request import KWARGS
from tests.support.vllm import make_standin, serve
from tests.template import decisions
from tests.template.cases import ASK, ASKED, CASES, ERRORS, LOW
from tests.template.prompts import CLOSED, OPEN, call, calling, developer, parts, system, turn, user
from tests.template.runtimes import Refused, chat_request
from tests.template.test_properties import PROSE, made_of, objects, seeded

pytestmark = pytest.mark.slow

# vLLM decodes arguments once before the template sees them.
DIFFERENCES = {
    "5/unicode-escape": {r"\u00e9": "é"},
    "5/encoded-twice": {call(r'"{\"a\": 1}"' + "\n"): call(a=1)},
}

# Requests that vLLM turns down before it runs the template, by what it says.
VLLM_REFUSES = {
    "validation error": [
        *("qwen38/system-merge-skips-empty", "qwen38/results-empty-null-and-parts", "13/null-content"),
        *("qwen38/tools-key-order-and-bare-shape", "qwen38/call-flat-shape", "13/flat-call"),
        "13/bare-string-part",
        *("no-role", "null-message", "object-content", "number-content", "null-part", "audio", "untyped-part"),
        *("system-image", "late-video", "nameless-call", "calls-not-a-list", "tools-not-a-list"),
    ],
    "is not a multimodal model": ["qwen38/image-part-shapes"],
    "content part type: 'image'": [
        "qwen38/vision-ids-across-turns",
        "qwen38/image-in-tool-result",
        "qwen36/vision-ids",
    ],
    "empty conversation": ["no-messages"],
}
REFUSALS = {name: words for words, names in VLLM_REFUSES.items() for name in names}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    model = make_standin(tmp_path_factory.mktemp("standin"))
    with serve(model, "--middleware", "tests.template.decisions.Logger") as started:
        yield started


def post(server, route, **body):
    headers = {"Authorization": f"Bearer {server.key}"}
    reply = requests.post(server.url + route, json={"model": server.model, **body}, headers=headers, timeout=120)
    if reply.status_code == 400:
        raise Refused(reply.json()["error"]["message"])
    reply.raise_for_status()
    return reply.json()


def read_back(server, **body):
    """The prompt for `body`, sent as OpenAI clients send it: with arguments as JSON strings."""
    body = copy.deepcopy(body)
    for message in filter(None, body["messages"]):
        for entry in message["tool_calls"] if isinstance(message.get("tool_calls"), list) else []:
            if isinstance(arguments := entry.get("function", {}).get("arguments"), dict):
                entry["function"]["arguments"] = json.dumps(arguments)
    tokens = post(server, "/v1/chat/completions/render", **body)["token_ids"]
    return post(server, "/detokenize", tokens=tokens)["prompt"]


@pytest.mark.parametrize("case", CASES + ERRORS, ids=lambda case: case.name)
def test_case(server, case):
    if case.name in REFUSALS or case in ERRORS:
        with pytest.raises(Refused, match=re.escape(REFUSALS.get(case.name, case.expected))):
            read_back(server, **chat_request(case.variables))
    else:
        assert read_back(server, **chat_request(case.variables)) == case.changed(DIFFERENCES.get(case.name, {}))


def test_content_goes_as_parts_and_developer_stays_in_place(server):
    prompt = read_back(server, messages=[user(parts("Wh", "y?")), developer("D")])
    assert prompt == ASKED + turn("system", "D") + OPEN
    log = server.log.read_text()
    assert "content format to be 'openai'" in log
    assert "does not support the 'developer'" not in log


def test_what_vllm_decides_from_the_source_in_each_form(server):
    full, minified = json.loads(re.search(f"{decisions.MARK}(.*)", server.log.read_text())[1])
    assert full == minified
    content_format, knows_developer, kwargs_passed = full
    assert (content_format, knows_developer) == ("openai", True)
    assert set(KWARGS) <= set(kwargs_passed)


def test_the_top_level_effort_reaches_the_template(server):
    assert read_back(server, messages=[ASK], reasoning_effort="minimal") == turn("system", LOW) + ASKED + OPEN
    assert read_back(server, messages=[ASK], reasoning_effort="none") == ASKED + CLOSED


def test_the_anthropic_route_leaves_a_late_system_message_in_place(server):
    """Folded into the first, it would save a turn's markers."""
    later = [ASK, system("Be brief."), ASK]
    in_place = post(server, "/v1/chat/completions/render", messages=[system("S"), *later])["token_ids"]
    assert post(server, "/v1/messages/count_tokens", system="S", messages=later)["input_tokens"] == len(in_place)


def test_vllm_rebuilds_tool_definitions(server):
    prompt = read_back(server, messages=[ASK], tools=[{"function": {"name": "run"}, "type": "function"}])
    assert '\n{"type": "function", "function": {"name": "run", "description": null, "parameters": null}}\n' in prompt


def round_trip(server, arguments):
    """Has the server write two calls, then parse that text as if the model had just produced it."""
    kinds = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
    properties = {key: {"type": kinds.get(type(value), "null")} for key, value in arguments.items()}
    function = {"name": "run", "parameters": {"type": "object", "properties": properties}}
    request = {"messages": [ASK], "tools": [{"type": "function", "function": function}]}

    message = calling(arguments, reasoning="Hm.")
    message["tool_calls"] *= 2
    whole = read_back(server, **request | {"messages": [ASK, message]}, add_generation_prompt=False)
    written = whole.removeprefix(read_back(server, **request)).removesuffix("<|im_end|>\n")
    tokens = post(server, "/tokenize", prompt=written, add_special_tokens=False)["tokens"]
    generated = {"choices": [{"index": 0, "token_ids": tokens}]}
    parsed = post(server, "/v1/chat/completions/derender", generate_response=generated, chat_request=request)
    return [json.loads(entry["function"]["arguments"]) for entry in parsed["choices"][0]["message"]["tool_calls"]]


values = objects(made_of(*PROSE, "<think>", "<tool_call>", "</tool_call>"), st.integers() | st.floats(-1e9, 1e9)).map(
    lambda found: found.values()
)


@seeded
@given(values.map(lambda found: {f"key_{number}": value for number, value in enumerate(found)}))
@example({"code": "\n  if a < b:\n\treturn\n\n", "empty": "", "digits": "007", "word": "null", "json": '{"a": 1}'})
@example({"items": [1, {"é": None}], "yes": True, "nothing": None, "small": 1e-07, "file-path": "C:\\new"})
def test_the_qwen3_xml_parser_reads_back_the_same_arguments(server, arguments):
    assert round_trip(server, arguments) == [arguments] * 2


@pytest.mark.parametrize(
    ("tag", "parsed"),
    [
        ("</parameter>", {"a": "x"}),
        ("<parameter=b>", {"a": "x", "b": "y"}),
        ("</function>", {}),
        ("</think>", {"a": "xy"}),
        ("<|im_end|>", {"a": "xy"}),
    ],
)
def test_the_format_cannot_escape_its_own_tags(server, tag, parsed):
    assert round_trip(server, {"a": f"x{tag}y"}) == [parsed] * 2
