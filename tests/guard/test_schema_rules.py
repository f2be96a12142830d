"""What is taken out of a schema for the grammar, and what the check of an answer then finds."""

import json
import subprocess
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from host.answer_guard.mending.guided import honour_guided_fields
from host.answer_guard.mending.items import mend_items
from host.answer_guard.replying.causes import UNREADABLE, in_words
from host.answer_guard.replying.refusals import RefusedError
from host.answer_guard.schemas.loosening import loosened
from sparkwright import KIT
from tests.support.vllm import runtime_python


@pytest.mark.parametrize("pattern", [r"^(?!a)", r"(?<=a)b", r"\bcat", r"^\p{L}+$", r"(a)\1", r"(?i)a", r"\\(?=a)"])
def test_a_pattern_that_xgrammar_cannot_read_is_left_to_the_check(pattern):
    assert loosened({"type": "string", "pattern": pattern}) == {"type": "string"}


@pytest.mark.parametrize("pattern", [r"^\d+(?:\.\d+)?$", r"^\(?=", r"^C:\\bin$", r"(?<year>\d{4})"])
def test_any_other_pattern_stays(pattern):
    assert loosened({"pattern": pattern}) == {"pattern": pattern}


def test_names_and_values_are_no_keywords():
    schema = {"properties": {"contains": {"const": {"uniqueItems": True}}, "items": {"type": "array"}}}
    assert loosened(schema) == schema


def fault_in(schema, text):
    command = [runtime_python(), "-P", KIT / "host/answer_guard/screening/checker.py"]
    return json.loads(subprocess.check_output(command, input=json.dumps([schema, text]), text=True))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("schema", "right", "wrong"),
    [
        ({"uniqueItems": True}, '["a", "b"]', '["a", "a"]'),
        ({"multipleOf": 0.01}, "0.07", "0.075"),
        ({"pattern": r"^(?!\.)\p{L}+$"}, '"é"', '"1"'),
        ({"items": [{"type": "string"}, {"multipleOf": 2}]}, '["a", 2]', '["a", 3]'),
        ({"minimum": 0, "exclusiveMinimum": True}, "0.5", "0"),
        ({}, "1", "{"),
    ],
    ids=["set", "cents", "pattern", "draft 7", "draft 4", "no JSON"],
)
def test_the_check_holds_an_answer_to_the_whole_schema(schema, right, wrong):
    assert (fault_in(schema, right), bool(fault_in(schema, wrong))) == ("", True)


@pytest.mark.slow
def test_the_check_fetches_nothing():
    asked = []

    class Recorder(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Recorder) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        fault = fault_in({"$ref": f"http://127.0.0.1:{server.server_port}/schema"}, "1")
        server.shutdown()
    assert ("outside itself" in fault, asked) == (True, [])


@pytest.mark.parametrize(
    "other", [{"guided_regex": "a"}, {"response_format": {"type": "json_object"}}, {"structured_outputs": {"json": {}}}]
)
def test_two_constraints_are_refused(other):
    with pytest.raises(RefusedError, match="Send only one"):
        honour_guided_fields("/v1/chat/completions", {"guided_json": {"type": "object"}} | other)


def test_plain_input_is_left_as_it_is():
    said = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Hi"}]}
    items = [{"role": "user", "content": "Hi"}, {"type": "reasoning", "summary": []}, said, 5]
    assert not mend_items({"input": items}, reads_tool_search=False)


@pytest.mark.parametrize("kind", ["compaction", "unheard_of", ["a"]], ids=str)
def test_an_item_that_cannot_be_served_is_named(kind):
    with pytest.raises(RefusedError, match="cannot use an input item of type"):
        mend_items({"input": [{"type": kind}]}, reads_tool_search=False)


def test_only_an_exception_that_was_worded_for_people_reaches_a_client():
    assert (in_words(KeyError("role")), in_words(ValueError("Too long."))) == (UNREADABLE, "Too long.")
