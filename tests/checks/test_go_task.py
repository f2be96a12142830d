"""Each way in which a reply can be bad gets a diagnosis of its own."""

import textwrap
import time

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from checks import NAMES, runner
from checks.go.judge import Verdict
from checks.suite import go_task
from tests.checks.programs import CACHE_GO
from tests.checks.scripted import completion
from tests.support.vllm import free_port

RIGHT = completion(CACHE_GO)
OF_CONTENT = f"{len(CACHE_GO):,} of content"


def silent(request):
    time.sleep(3)


def trickle(request):
    request.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
    for _ in range(60):
        request.wfile.write(b" ")
        time.sleep(0.05)


def cut(request):
    request.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 500\r\n\r\n{")


def endless(request):
    request.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
    for _ in range(40):
        request.wfile.write(b" " * 2**20)


BAD_REPLIES = {
    "length": (completion(None, "length", "Hmm"), "all 26,000 tokens went to reasoning"),
    "cut off": (completion("func", "length"), "answer was cut off"),
    "null": (completion(None, reasoning="Hmm"), "empty content after 3 characters"),
    "empty": (completion(""), "empty content"),
    "blank": (completion(" \n\u3000"), "blank content"),
    "one fixed sentence": (completion("Paris is the capital."), "holds no Go function `New`: 'Paris is"),
    "the task repeated": (completion(go_task.PROMPT), "holds no Go function"),
    "another program": (completion("```go\npackage main\n\nfunc main() {}\n```"), "holds no Go function"),
    "aborted": (completion("func", "abort"), "'abort'"),
    "500": ((500, {"error": {"message": "engine dead"}}), "HTTP 500 from POST /v1/chat/completions: 'engine dead'"),
    "401": ((401, "no"), "HTTP 401"),
    "redirect": ((307, ""), "HTTP 307"),
    "html": ("<html>Sign in</html>", "not JSON"),
    "nested": ("[" * 100_000, "not JSON"),
    "no choices": ({"choices": []}, "not a chat completion"),
    "content is a number": (completion(7), "not a chat completion"),
    "hangs up": (None, "connection broke"),
    "half a body": (cut, "connection broke"),
    "endless": (endless, "more than 32 MiB"),
}


@pytest.mark.parametrize(("answer", "diagnosis"), BAD_REPLIES.values(), ids=BAD_REPLIES)
def test_bad_reply(check, scripted, answer, diagnosis):
    run = check(scripted(answer), "--only", "go_task")
    assert (run.status, run.report["passed"], run.statuses) == (1, False, {"go_task": "fail"})
    assert diagnosis in run["go_task"]["detail"]
    assert all(run["go_task"][part] in run.out for part in ("detail", "expected", "cause", "remedy"))


@pytest.mark.parametrize(("answer", "diagnosis"), [(silent, "gave no reply"), (trickle, "did not finish")])
def test_the_timeout_is_for_the_whole_reply(check, scripted, answer, diagnosis):
    run = check(scripted(answer), "--only", "go_task", "--model", "scripted", "--timeout", "0.5")
    assert run.status == 1
    assert diagnosis in run["go_task"]["detail"]


def test_the_task_leaves_everything_but_max_tokens_to_the_server(check, scripted):
    bodies = []
    reply = completion(None, "length", reasoning_content="Hmm")
    run = check(scripted(lambda request: bodies.append(request.body) or reply) + "/v1/", "--only", "go_task")
    assert [{**body, "messages": 1} for body in bodies] == [{"model": "scripted", "messages": 1, "max_tokens": 26000}]
    figures = {"finish_reason": "length", "completion_tokens": 26000, "reasoning_chars": 3, "content_chars": 0}
    assert run["go_task"]["figures"] == figures | {"draft_acceptance": None}


ONE_LINE = "func New[K comparable, V any](capacity int, defaultTTL time.Duration) *Cache[K, V] {"
WRAPPED = "func New[K comparable, V any](\n\tcapacity int, // entries\n\tdefaultTTL time.Duration,\n) *Cache[K, V] {"
FORMS = {
    "fenced": f"Here is **cache.go**:\n\n```go\n{CACHE_GO}```\n\nAnd the tests:\n\n```go\npackage cache\n```",
    "no language": f"```\n{CACHE_GO}```",
    "tildes": f"~~~golang\n{CACHE_GO}~~~",
    "in a list": "1. cache.go\n\n" + textwrap.indent(f"```go\n{CACHE_GO}```", "   "),
    "fence after prose": f"cache.go: ```go\n{CACHE_GO}```\nRun:\n```sh\ngo test\n```",
    "bare, beside a command": f"{CACHE_GO}\n```sh\ngo test\n```",
    "CRLF": f"```go\n{CACHE_GO}```".replace("\n", "\r\n"),
    "wrapped signature": f"```go\n{WRAPPED}{CACHE_GO.split(ONE_LINE)[1]}```",
}


@pytest.mark.parametrize("answer", FORMS.values(), ids=FORMS)
def test_go_source_is_found_in_any_usual_form(check, scripted, answer):
    assert check(scripted(completion(answer)), "--only", "go_task")["go_task"]["tries"] == ["try 1: passed"]


def in_turn(*replies):
    remaining = list(replies)
    return lambda _: remaining.pop(0)


@pytest.mark.parametrize("kind", ["null", "blank", "cut off", "one fixed sentence"])
def test_an_unlucky_sample_is_tried_again_and_shown(check, scripted, kind):
    unlucky, diagnosis = BAD_REPLIES[kind]
    run = check(scripted(in_turn(unlucky, unlucky, RIGHT)), "--only", "go_task")
    *failed, last = run["go_task"]["tries"]
    assert (run.status, last, run["go_task"]["figures"]["finish_reason"]) == (0, "try 3: passed", "stop")
    assert [diagnosis in line and line in run.out for line in failed] == [True, True]


@pytest.mark.parametrize(
    ("kind", "tries"),
    [("empty", 3), ("cut off", 3), ("one fixed sentence", 3), ("length", 1), ("aborted", 1), ("500", 1)],
)
def test_only_the_models_choice_earns_more_tries(check, scripted, kind, tries):
    asked = []
    run = check(scripted(lambda request: asked.append(request) or BAD_REPLIES[kind][0]), "--only", "go_task")
    assert (run.status, len(asked), len(run["go_task"]["tries"])) == (1, tries, tries)


def test_an_empty_sample_costs_go_build_one_of_its_own_tries(check, scripted, monkeypatch):
    monkeypatch.setattr("checks.go.judge.toolchain", lambda: None)
    monkeypatch.setattr("checks.go.judge.judge", lambda *_: Verdict("does not compile", ""))
    run = check(scripted(in_turn(RIGHT, completion(None), RIGHT)), "--only", "go_build")
    assert ["empty content" in line for line in run["go_build"]["tries"]] == [False, True, False]


def drafting(made, accepted):
    """A /metrics page whose counters have a past, and grow by this much between two readings."""
    page = "vllm:spec_decode_num_draft_tokens_total {}.0\nvllm:spec_decode_num_accepted_tokens_total {}.0"
    pages = [page.format(5000, 4000), page.format(5000 + made, 4000 + accepted)]
    return lambda: pages.pop(0)


@pytest.mark.parametrize(
    ("metrics", "status", "acceptance", "ending"),
    [
        (drafting(400, 248), "pass", 0.62, "; 62% of drafts accepted"),
        (drafting(400, 0), "fail", 0, OF_CONTENT),
        (drafting(12, 0), "pass", 0, "; 0% of drafts accepted"),
        (drafting(0, 0), "pass", None, OF_CONTENT),
        ((404, "no such page"), "pass", None, OF_CONTENT),
        (None, "pass", None, OF_CONTENT),
    ],
    ids=["accepted", "none accepted", "too few to judge", "no drafts", "no metrics", "metrics hangs up"],
)
def test_drafts_are_judged_over_the_tasks_own_run(check, scripted, metrics, status, acceptance, ending):
    result = check(scripted(RIGHT, metrics=metrics), "--only", "go_task")["go_task"]
    assert (result["status"], result["figures"]["draft_acceptance"]) == (status, acceptance)
    assert result["detail"].endswith(ending)
    assert result["detail"].startswith("no drafted token was accepted; 400 were") == (status == "fail")


def test_no_server_fails_health_and_spares_the_rest(check):
    run = check(f"http://127.0.0.1:{free_port()}")
    assert run.status == 1
    assert run.statuses == dict.fromkeys(NAMES, "skip") | {"health": "fail"}
    assert "cannot connect" in run["health"]["detail"]


KEYS = st.sampled_from(["content", "reasoning", "tool_calls", "function", "arguments", "type", "prompt_tokens", "id"])
JUNK = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(["", "stop", "length", "\x1b[2J\ud800"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=5,
)


@pytest.mark.slow
@settings(max_examples=25, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(message=JUNK, finish=JUNK, usage=JUNK)
def test_no_check_crashes_on_a_misshapen_reply(check, scripted, message, finish, usage):
    body = {"choices": [{"message": message, "finish_reason": finish}], "usage": usage}
    run = check(scripted(body | {"output": message, "content": message}, version={"version": usage}))
    assert run.status == 1
    assert "\x1b" not in run.out
    assert runner.BROKEN not in run.out


def test_a_check_that_breaks_costs_no_other_result(check, scripted, monkeypatch):
    monkeypatch.setattr("checks.suite.efforts.run", lambda probe: 1 / 0)
    run = check(scripted(completion(None)), "--only", "go_task,efforts")
    assert "empty content" in run["go_task"]["detail"]
    assert "ZeroDivisionError" in run["efforts"]["detail"]
