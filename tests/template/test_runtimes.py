"""Every case on every engine. Each difference that an engine forces is pinned here, and the manual points to it."""

import json
import re

import pytest
import requests

from sparkwright.template.source import export
from tests.template.cases import ASK, ASKED, CASES, ERRORS, FIXES, UNREADABLE
from tests.template.prompts import OPEN, answer, assistant, call, calling, results, tool, turn, user
from tests.template.runtimes import RUNTIMES, Refused, llama_server, on_minijinja
from tests.template.tiny_gguf import CONTROL_TOKENS

IN_PROCESS = ("jinja2", "minijinja")
every_runtime = pytest.mark.parametrize(
    "runtime", [pytest.param(name, marks=() if name in IN_PROCESS else pytest.mark.slow) for name in RUNTIMES]
)

# What the engine writes in place of what jinja2 writes.
WHOLE_FLOAT, SMALL_FLOAT = {"\n2.0\n": "\n2\n"}, {"1e-07": "1e-7"}
DIFFERENCES = {
    ("minijinja", "qwen38/arguments-float-forms"): WHOLE_FLOAT,
    ("js-0.5.13", "qwen38/arguments-float-forms"): WHOLE_FLOAT | SMALL_FLOAT,
    ("js-0.5.1", "qwen38/arguments-float-forms"): WHOLE_FLOAT | SMALL_FLOAT,
    ("llama.cpp", "qwen38/arguments-float-forms"): WHOLE_FLOAT,
    ("llama.cpp", "qwen38/trimming-unicode-spaces"): {
        "こんにちは": "\u3000こんにちは\u3000",
        "Bonjour\xa0!": "\xa0Bonjour\xa0!\u2003",
    },
    ("llama.cpp", "5/unicode-escape"): {r"\u00e9": "é"},
    ("llama.cpp", "5/encoded-twice"): {call(r'"{\"a\": 1}"' + "\n"): call(a=1)},
    ("llama.cpp", "13/reasoning"): {"Hm.": ""},
}

# Requests that llama-server turns down before it runs the template, by what it says.
LLAMA_REFUSES = {
    "image input is not supported": ["qwen38/image-part-shapes"],
    "unsupported content[].type": [
        *("qwen38/vision-ids-across-turns", "qwen38/image-in-tool-result", "qwen36/vision-ids"),
        *("13/bare-string-part", "13/tool-references", "null-part", "audio", "untyped-part"),
        *("system-image", "late-video"),
    ],
    "type must be string, but is null": ["qwen38/history-empty-think-blocks", "13/null-text"],
    "Failed to parse tools": ["qwen38/tools-key-order-and-bare-shape", "qwen38/as-vllm-passes-it", "tools-not-a-list"],
    "Missing tool call type": ["qwen38/call-flat-shape", "13/flat-call", "nameless-call", "calls-not-a-list"],
    "key 'arguments' not found": ["qwen38/call-without-arguments"],
    "Failed to parse tool call arguments": ["5/empty", "5/blank", *(f"5/unreadable-{name}" for name in UNREADABLE)],
    "must contain": ["13/missing-content", "null-message"],
    "Missing 'role'": ["no-role"],
    "Expected 'content' to be a string or an array": ["object-content", "number-content"],
}
REFUSALS = {("llama.cpp", name): words for words, names in LLAMA_REFUSES.items() for name in names}


def prompt(render, *messages, **kwargs):
    return render({"messages": list(messages), "add_generation_prompt": True, **kwargs})


@every_runtime
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case_in_full_and_minified(engine, runtime, case):
    expected = case.changed(DIFFERENCES.get((runtime, case.name), {}))
    for render in (engine(runtime), engine(runtime, minified=True)):
        if words := REFUSALS.get((runtime, case.name)):
            with pytest.raises(Refused, match=re.escape(words)):
                render(case.variables)
        else:
            assert render(case.variables) == expected


@every_runtime
@pytest.mark.parametrize("case", ERRORS, ids=lambda case: case.name)
def test_error_names_message_and_cause(engine, runtime, case):
    with pytest.raises(Refused, match=re.escape(REFUSALS.get((runtime, case.name), case.expected))):
        engine(runtime)(case.variables)


def test_every_fix_is_marked_and_has_cases():
    marked = set(re.findall(r"FIX (\d+):", export()))
    assert marked == {case.name.split("/")[0] for case in FIXES} == {str(number) for number in range(1, 14)}


@every_runtime
def test_exported_family_is_only_a_default(engine, runtime):
    render = engine(runtime, family="qwen3.6", minified=True)
    assert prompt(render, assistant("A"), ASK, reasoning_effort="low") == turn("assistant", "A") + ASKED + OPEN
    assert prompt(render, assistant("A"), ASK, model_family="qwen3.8") == answer("A") + ASKED + OPEN


@every_runtime
def test_differences_that_no_case_shows(engine, runtime):
    render, javascript = engine(runtime), runtime.startswith("js")
    digits = "3.14159" if runtime == "llama.cpp" else "3.14159265"
    assert prompt(render, calling({"a": 3.14159265})) == answer(call(a=digits)) + OPEN
    ordered = {"1": 0, "b": 0} if javascript else {"b": 0, "1": 0}
    assert prompt(render, calling({"b": 0, "1": 0})) == answer(call(**ordered)) + OPEN
    nested = '{"k"": 0}' if runtime == "js-0.5.1" else r'{"k\"": 0}'
    assert prompt(render, calling({"a": {'k"': 0}})) == answer(call(a=nested)) + OPEN
    assert prompt(render, tool("\ufeffx")) == results("x" if javascript else "\ufeffx") + OPEN

    function = {"name": "run", "description": "d", "parameters": {}, "strict": True}
    tools = [{"type": "function", "function": function}]
    assert ('"strict": true' in prompt(render, ASK, tools=tools)) == (runtime != "llama.cpp")


def test_minijinjas_own_tojson_escapes_html():
    with on_minijinja(export(), builtin_tojson=True) as render:
        assert prompt(render, calling({"a": ["<&'>"]})) == answer(call(a=r'["\u003c\u0026\u0027\u003e"]')) + OPEN


@pytest.mark.slow
@pytest.mark.parametrize("case", [case for case in FIXES if case.name.startswith("5/")], ids=lambda case: case.name)
def test_llama_cpp_runs_the_templates_json_reader(engine, case):
    """The server decodes arguments once, so a string reaches the template only if it was encoded twice."""
    arguments = case.variables["messages"][1]["tool_calls"][0]["function"]["arguments"]
    assert prompt(engine("llama.cpp"), ASK, calling(json.dumps(arguments))) == case.expected


@pytest.mark.slow
def test_llama_cpp_derives_its_parsers_from_the_template():
    schema = {"type": "object", "properties": {"command": {"type": "string"}}}
    tools = [{"type": "function", "function": {"name": "run", "description": "d", "parameters": schema}}]
    letter_a = len(CONTROL_TOKENS) + ord("a")
    with llama_server(export(), "--log-verbosity", "10") as url:
        abilities = requests.get(f"{url}/props", timeout=60).json()["chat_template_caps"]
        body = {"messages": [user("x")], "tools": tools, "max_tokens": 1, "logit_bias": [[letter_a, 100]]}
        reply = requests.post(f"{url}/v1/chat/completions", json=body, timeout=60).json()
    assert abilities["supports_typed_content"] and all(abilities.values())
    assert '("<parameter=" "command" ">\\n")' in reply["__verbose"]["generation_settings"]["grammar"]
    assert reply["choices"][0]["message"]["reasoning_content"] == "a"
