"""`sparkwright template render` and `export`."""

import io
import json

import pytest

from sparkwright import KIT
from tests.template.cases import ASK, ASKED, CASES, LOW
from tests.template.prompts import CLOSED, OPEN, turn, user
from tests.template.runtimes import chat_request


@pytest.fixture
def render(command, tmp_path):
    def run(body, *flags):
        path = tmp_path / "request.json"
        path.write_bytes(body if isinstance(body, bytes) else json.dumps(body).encode())
        return command("render", path, *flags)

    return run


def test_a_list_of_messages_gives_the_exact_prompt(render):
    assert render([ASK]) == (0, ASKED + OPEN, "")


def test_standard_input(command, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(json.dumps([ASK]).encode())))
    assert command("render", "-") == (0, ASKED + OPEN, "")


def test_a_request_body_brings_its_tools_and_kwargs(render):
    case = next(case for case in CASES if case.name == "qwen38/long-agent-loop-preserve-false")
    assert render({"model": "any", **chat_request(case.variables)}) == (0, case.expected, "")


def test_a_kwarg_beats_the_top_level_which_beats_the_bodys_kwargs(render):
    body = {"messages": [ASK], "chat_template_kwargs": {"reasoning_effort": "low"}, "reasoning_effort": None}
    assert render(body).out == turn("system", LOW) + ASKED + OPEN
    body["reasoning_effort"] = "none"
    assert render(body).out == ASKED + CLOSED
    assert render(body, "--kwarg", "reasoning_effort=medium", "--kwarg", "add_generation_prompt=False").out == ASKED


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_file_saved_on_windows(render, encoding):
    text = json.dumps([user("é😀")], indent=2, ensure_ascii=False).replace("\n", "\r\n")
    assert render(text.encode(encoding)).out == turn("user", "é😀") + OPEN


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b"", "is empty"),
        (b"```json\n[]\n```", "line 1, column 1, near '```json"),
        (b'[\n{"role": "user",}]', "not valid JSON at line 2"),
        ('[{"role": "user", "content": "é"}]'.encode("cp1252"), "Save it as UTF-8"),
        ("[]".encode("utf-16"), "Save it as UTF-8"),
        (b"[" * 100_000, "nested too deeply"),
        ([user("\ud83d")], "half of a surrogate pair"),
        ({"prompt": "x"}, 'no "messages" key'),
        (7, 'no "messages" key'),
        ({"messages": "x"}, "messages must be a list"),
        ([ASK, {"role": "narrator"}], "messages[1]: unknown role"),
        ({"messages": [ASK], "system": "S"}, "Make it the first message"),
        ({"messages": [ASK], "continue_final_message": True}, "continue_final_message"),
        ({"messages": [ASK], "chat_template_kwargs": [1]}, "must be an object"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_the_cause(render, body, words):
    status, out, err = render(body)
    assert (status, out) == (2, "")
    assert "request.json" in err and words in err


def test_a_missing_file(command, tmp_path):
    status, _, err = command("render", tmp_path / "absent.json")
    assert status == 2 and "absent.json: No such file" in err


@pytest.mark.parametrize(
    ("kwarg", "words"),
    [
        ("enable_thinking", "KEY=VALUE"),
        ("enable_thinkng=false", "It has add_generation_prompt"),
        ("enable_thinking=nope", "must be true or false"),
        ("model_family=llama", 'must be "qwen3.8" or "qwen3.6"'),
    ],
)
def test_a_bad_kwarg(render, kwarg, words):
    status, _, err = render([ASK], "--kwarg", kwarg)
    assert status == 2 and words in err


def test_export_prints_the_file(command):
    assert command("export").out == (KIT / "files/chat_template.jinja").read_text("utf-8")


def test_export_minified_is_one_line_with_the_family_and_the_licence(command):
    (line,) = command("export", "--minify", "--family", "Qwen3.6").out.splitlines()
    assert "default_family = 'qwen3.6'" in line and "Apache-2.0" in line and "FIX" not in line
