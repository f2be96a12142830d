"""Faults of the other checks that no setting of vLLM brings about."""

import itertools
import time

import pytest

from tests.checks.scripted import completion, delta, stream

USAGE = {"choices": [], "usage": {"completion_tokens": 50}}
THOUGHTFUL = completion("Paris.", reasoning="Hmm.")
STARVED = completion(None, "length", "Hmm.")


def call(arguments):
    function = {"name": "read_door_sign", "arguments": arguments}
    return completion(None, "tool_calls", tool_calls=[{"id": "1", "function": function}])


def keyed(headers):
    return lambda request: completion() if any(request.headers[k] == v for k, v in headers.items()) else (401, "")


def counting(content):
    return lambda request: completion(content, prompt_tokens=len(request.body["messages"][0]["content"]))


def on_images(answer):
    return lambda request: answer if "image_url" in str(request.body) else completion()


def on_other_apis(answer):
    return lambda request: completion() if "chat" in request.path else answer


FAULTS = [
    ("health", completion(None) | {"usage": None}, "generated nothing"),
    ("efforts", THOUGHTFUL, "none still brought reasoning"),
    ("budget", completion(None, "stop", "Hmm."), "no request got an answer"),
    ("tools", completion(), "called no tool"),
    ("tools", call({"room": "B12"}), "malformed"),
    ("tools", call('{"room": '), "malformed"),
    ("tools", call('{"room": "B12"}'), "the model called again"),
    ("history", completion(), "the developer role did not reach the answer"),
    ("streaming", completion(), "not a stream"),
    ("streaming", stream(delta(content="Pa"), delta("stop", content="ris"), USAGE), "without [DONE]"),
    ("streaming", stream(delta(content="Pa"), "[DONE]"), "without a finish_reason or usage"),
    ("streaming", stream(delta("stop", content="Paris"), USAGE, "[DONE]"), "came in one event"),
    ("streaming", stream(delta(content="Pa"), {"error": "dead"}, "[DONE]"), "broke off with an error"),
    ("streaming", stream(delta(content="Hmm</think>"), delta("stop", content="A"), USAGE, "[DONE]"), "as content"),
    ("apis", on_other_apis({"output": [], "content": []}), "gave no answer"),
    ("auth", keyed({"Authorization": "Bearer the-right-key"}), "right key in x-api-key got HTTP 401"),
    ("auth", lambda request: completion() if request.headers["Authorization"] else (401, ""), "a wrong Bearer key"),
    ("long_context", counting("A cat."), "did not recall"),
    ("vision", completion("Red, green, blue or yellow."), "the model said"),
    ("vision", completion("Red."), "the model said"),
    ("vision", on_images((400, "Mismatch in image token count")), "got HTTP 400"),
]


@pytest.mark.parametrize(("name", "answer", "diagnosis"), FAULTS, ids=[f"{f[0]}: {f[2]}" for f in FAULTS])
def test_fault(check, scripted, monkeypatch, name, answer, diagnosis):
    monkeypatch.setenv("OPENAI_API_KEY", "the-right-key")
    run = check(scripted(answer), "--only", name)
    assert (run.status, run.statuses) == (1, {name: "fail"})
    assert diagnosis in run[name]["detail"]


@pytest.mark.parametrize(
    ("name", "answer", "reason"),
    [
        ("budget", THOUGHTFUL, "thinks briefly"),
        ("budget", completion(), "does not think"),
        ("apis", on_other_apis((404, "")), "neither"),
        ("long_context", completion(), "does not count prompt tokens"),
    ],
)
def test_a_skip_gives_its_reason_and_fails_a_run_that_names_it(check, scripted, name, answer, reason):
    run = check(scripted(answer), "--only", name)
    assert (run.status, run.statuses) == (1, {name: "skip"})
    assert reason in run[name]["detail"]


@pytest.mark.parametrize("name", ["efforts", "tools", "history", "apis", "vision"])
def test_a_dead_engine_is_not_blamed_on_the_request(check, scripted, name):
    assert check(scripted((500, "dead")), "--only", name)[name]["cause"] == "the server or its engine met an error"


def test_a_budget_that_binds_only_sometimes_fails(check, scripted):
    replies = itertools.cycle([THOUGHTFUL, STARVED])
    url = scripted(lambda request: STARVED if "thinking_token_budget" in request.body else next(replies))
    run = check(url, "--only", "budget")
    assert run.statuses == {"budget": "fail"}
    assert len(run["budget"]["tries"]) == 3


def test_every_try_is_reported(check, scripted):
    replies = iter([completion(), call('{"room": "B12"}'), *[completion()] * 3])
    run = check(scripted(lambda request: next(replies)), "--only", "tools")
    labels = [line.partition(":")[0] for line in run["tools"]["tries"]]
    assert labels == ["call try 1", "call try 2", "answer try 1", "answer try 2", "answer try 3"]
    assert "call try 2: passed" in run.out


def test_health_names_the_models_that_are_served(check, scripted):
    run = check(scripted(completion()), "--only", "health", "--model", "other")
    assert "does not list the model 'other'; it has 'scripted'" in run["health"]["detail"]


def test_drafts_that_are_never_accepted_fail_speed(check, scripted):
    def answer(request):
        if not request.body.get("stream"):
            return counting("A")(request)
        request.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n")
        for piece in (stream(delta(content="A")), stream(delta("length", content="B"), USAGE), ""):
            request.wfile.write(f"{len(piece):x}\r\n{piece}\r\n".encode())
            time.sleep(0.005)

    drafted = itertools.count(0, 100)
    page = 'vllm:spec_decode_num_draft_tokens_total{{engine="0"}} {}.0\nvllm:spec_decode_num_accepted_tokens_total 7.0'
    run = check(scripted(answer, metrics=lambda: page.format(next(drafted))), "--only", "speed")
    assert run.statuses == {"speed": "fail"}
    assert "PIECEWISE" in run["speed"]["remedy"]
