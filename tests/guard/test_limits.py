"""Each limit, from both sides where the far side is cheap, and the shape of every refusal."""

import json

import pytest
import requests

from host.answer_guard.limits import VALUES
from host.answer_guard.limits.fields import MESSAGES as MOST_MESSAGES
from host.answer_guard.limits.fields import PARTS, SEQUENCES, TOOLS
from tests.guard.clients import both_ways
from tests.guard.newest import worded
from tests.guard.routes import (
    BATCH,
    CHAT,
    COMPLETIONS,
    INVOCATIONS,
    MESSAGES,
    RESPONSES,
    ROUTES,
    TOKENS,
    body_for,
    error_of,
    post,
    refusal,
)  # fmt: skip
from tests.guard.script import CONTEXT

pytestmark = [pytest.mark.slow, pytest.mark.newest]
VALID, WRONG = {"role": "user", "content": "a"}, {"role": "user", "content": 5}


def with_messages(server, path, messages):
    return body_for(server, path) | {
        "input" if path == RESPONSES else "messages": [messages] if path == BATCH else messages
    }


@pytest.mark.parametrize("path", [CHAT, BATCH, RESPONSES, MESSAGES, INVOCATIONS, "/tokenize"])
def test_many_messages(server, path):
    for messages in ([WRONG] * 20_000, [VALID] * 40_000):
        assert f"limit is {MOST_MESSAGES:,}" in refusal(server, path, with_messages(server, path, messages))
    parts = [{"role": "user", "content": [{"type": "text", "text": "a"}] * (PARTS + 1)}]
    assert f"limit is {PARTS:,}" in refusal(server, path, with_messages(server, path, parts))


@pytest.mark.parametrize("path", [CHAT, RESPONSES, MESSAGES])
def test_only_the_first_wrong_message_is_reported(server, path):
    message = refusal(server, path, with_messages(server, path, [VALID, *[WRONG] * (MOST_MESSAGES - 1)]))
    assert worded(server, ", 1, ") in message
    assert worded(server, ", 2, ") not in message


@pytest.mark.parametrize(
    ("path", "options"),
    [
        (CHAT, {"n": 16384}),
        (CHAT, {"n": "16384", "stream": True}),
        (TOKENS, {"n": 16384}),
        (COMPLETIONS, {"prompt": ["a"] * 12, "n": 12}),
        (BATCH, {"messages": [[VALID]] * (SEQUENCES + 1)}),
        ("/generative_scoring", {"items": ["a"] * (SEQUENCES + 1)}),
    ],
)
def test_too_many_sequences(server, path, options):
    assert f"over {SEQUENCES} sequences" in refusal(server, path, body_for(server, path, **options))


def test_as_many_sequences_as_the_limit(server):
    reply = post(server, COMPLETIONS, body_for(server, COMPLETIONS, n=SEQUENCES, max_tokens=1))
    assert len(reply.json()["choices"]) == SEQUENCES


BODIES = {
    f"{VALUES + CONTEXT:,} JSON values": b'{"a": [' + b"{}," * VALUES + b"0]}",
    "levels deep": b'{"a": ' + b"[" * 200 + b"]" * 200 + b"}",
    "digits": b'{"a": ' + b"1" * 4000 + b"}",
    "characters of text": json.dumps({"prompt": "a" * (2 << 20)}).encode(),
    f"{TOOLS:,} tools": json.dumps({"tools": [{}] * (TOOLS + 1)}).encode(),
    "`stop` holds over": json.dumps({"prompt": "a", "stop": ["a"] * 1000}).encode(),
}


@pytest.mark.parametrize("limit", BODIES)
def test_a_body_past_a_limit(server, limit):
    assert worded(server, limit) in refusal(server, COMPLETIONS, BODIES[limit])


def test_as_many_stop_strings_as_the_limit(server):
    assert post(server, CHAT, body_for(server, CHAT, max_tokens=1, stop=[f"stop {n}" for n in range(256)])).ok


@pytest.mark.parametrize("path", [CHAT, RESPONSES, MESSAGES, COMPLETIONS])
def test_an_error_that_quotes_the_request_stays_short(server, path):
    reply = post(server, path, body_for(server, path, model="/a" * 400_000))
    assert error_of(reply, 404)["message"].startswith("The model `/a/a")


@pytest.mark.not_newest(path="/v1/completions", length=CONTEXT)
@both_ways
@pytest.mark.parametrize("path", ROUTES)
@pytest.mark.parametrize("length", [CONTEXT, 100 * CONTEXT, 1000 * CONTEXT])
def test_an_overflow_is_worded_as_agents_expect(server, path, stream, length):
    text = "a" * (CONTEXT if path == TOKENS else length)  # vLLM words each size differently, and so does the guard
    error = error_of(post(server, path, body_for(server, path, text, stream=stream)))
    assert error["message"].startswith("prompt is too long")
    assert path == MESSAGES or error["code"] == "context_length_exceeded"


@both_ways
@pytest.mark.parametrize("path", [CHAT, RESPONSES, MESSAGES])
@pytest.mark.parametrize("options", [{"temperature": 9}, {"top_p": "a"}, {"thinking_token_budget": -2}], ids=str)
def test_a_clients_error_has_the_shape_of_its_api(server, path, options, stream):
    assert next(iter(options)) in refusal(server, path, body_for(server, path, stream=stream, **options))


@pytest.mark.parametrize("path", [CHAT, MESSAGES])
def test_refusals_carry_the_cors_headers_of_an_answer(server, path):
    def cors(reply):
        return {name: value for name, value in reply.headers.lower_items() if name.startswith("access-control-")}

    origin = {"Origin": "http://localhost"}
    answer = post(server, path, body_for(server, path), headers=origin)
    no_key = requests.post(server.url + path, headers=origin, timeout=60)
    past_a_limit = post(server, path, body_for(server, path, n=16384), headers=origin)
    vllms_own = post(server, path, body_for(server, path, temperature=9), headers=origin)
    assert "API key" in error_of(no_key, 401)["message"]
    assert cors(answer) == cors(no_key) == cors(past_a_limit) == cors(vllms_own) != {}
    assert cors(requests.post(server.url + path, timeout=60)) == {}
