"""Named keys at the entrance, and the guard's counts beside the `usage` that clients saw."""

import json
import time
from dataclasses import replace

import pytest
import requests

from host.contract import keys
from tests.guard.clients import APIS, CAUSES, ask, both_ways, call, chat
from tests.guard.crowd import await_engine, counted, sent
from tests.guard.script import ANSWER, BRIEF

pytestmark = pytest.mark.slow
ENDLESS = {"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 4000, "thinking_token_budget": -1}
CHOICES = {"messages": [{"role": "user", "content": BRIEF}], "n": 2}
BEAMS = CHOICES | {"use_beam_search": True, "max_tokens": 3}
PROMPTS = {"prompt": ["One", "and two"], "n": 2}


@pytest.mark.newest_in_faults
def test_a_named_key_works_until_it_is_revoked_and_its_hash_is_no_key(person):
    assert ask(person, "chat", BRIEF).content == ANSWER
    assert chat(replace(person, key=keys.hashed(person.key.encode())), BRIEF).status_code == 401
    person.file.write_text('{"format": 1, "keys": {}}')
    assert chat(person, BRIEF).status_code == 401


def test_the_counts_are_the_usage_of_every_api_stream_and_repair(person):
    causes = [CAUSES[name] for name in ("thinks forever", "ends inside the thought", "stop string in the thought")]
    cases = [*causes, {"prompt": "Hello", "thinking_token_budget": 0}]
    replies = [
        ask(person, api, stream=stream, **case) for api in APIS[:3] for stream in (False, True) for case in cases
    ]
    seen = (sum(reply.prompt_tokens for reply in replies), sum(reply.completion_tokens for reply in replies))
    assert counted(person, len(replies)) == (0, *seen)
    stored = "".join(path.read_text() for path in person.notes.glob("usage*"))
    assert person.key not in stored and "Hello" not in stored


@pytest.mark.newest_in_faults(body=CHOICES)
@pytest.mark.newest_in_faults(body=PROMPTS)
@both_ways
@pytest.mark.parametrize("body", [CHOICES, BEAMS, PROMPTS], ids=["choices", "beams", "prompts"])
def test_several_sequences_count_as_the_reply_says(person, body, stream):
    route = "/v1/completions" if "prompt" in body else "/v1/chat/completions"
    text = call(person, "POST", route, json={"max_tokens": 20, "stream": stream} | body).text
    seen = json.loads(text.split("data: ")[-2] if stream else text)["usage"]
    assert counted(person, 1) == (0, seen["prompt_tokens"], seen["completion_tokens"])


def test_an_aborted_stream_counts_what_was_sent_until_then(person):
    with call(person, "POST", "/v1/chat/completions", json=ENDLESS | {"stream": True}, stream=True) as reply:
        events = (json.loads(line[6:]) for line in reply.iter_lines(chunk_size=None) if line)
        seen = next(event["usage"] for event in events if event["usage"]["completion_tokens"] >= 10)
    errors, prompt_tokens, completion_tokens = counted(person, 1)
    assert (errors, prompt_tokens) == (0, seen["prompt_tokens"])
    assert seen["completion_tokens"] <= completion_tokens < ENDLESS["max_tokens"] / 4


def test_an_aborted_request_that_is_not_streamed_counts_its_prompt(server, person):
    prompt_tokens = chat(server, "Hi").json()["usage"]["prompt_tokens"]
    with sent(person, "/v1/chat/completions", ENDLESS):
        await_engine(server, 1, 0)
    assert counted(person, 1) == (0, prompt_tokens, 0)


@pytest.mark.newest_in_faults
def test_refusals_are_errors_and_looking_is_free(person):
    assert call(person, "GET", "/v1/models").ok
    refused = [chat(person, "Hi", thinking_token_budget="many"), chat(person, "Hi", model="another")]
    refused += [chat(person, "Hi", stream=True, structured_outputs={"regex": "("}), chat(person, "word " * 5000)]
    assert [reply.status_code for reply in refused] == [400, 404, 400, 400]
    assert requests.post(f"{person.url}/v1/chat/completions", timeout=60).status_code == 401
    assert counted(person, 4) == (4, 0, 0)


def test_counts_that_cannot_be_written_cost_no_answer_and_are_made_up_for(person):
    while (person.notes / "usage.new").exists():
        time.sleep(0.01)
    (person.notes / "usage.new").symlink_to("/dev/full")
    assert [ask(person, "chat", BRIEF).content for _ in range(2)] == [ANSWER] * 2
    (person.notes / "usage.new").unlink()
    assert "Usage is not recorded" in person.log.read_text()
    ask(person, "chat", BRIEF)
    assert counted(person, 3)[0] == 0
