import json
import socket
import time
from urllib.parse import urlsplit

import pytest

from tests.guard.clients import APIS, CAUSES, CITY_SCHEMA, TOOL, ask, both_ways, call, chat, metric, repairs
from tests.guard.images import data_url, with_image
from tests.guard.script import ANSWER, BRIEF, BRIEF_THOUGHT, JSON_ANSWER, MUTE, QUITS, QUITTING_THOUGHT

pytestmark = pytest.mark.slow
every_api = pytest.mark.parametrize("api", APIS)
every_cause = pytest.mark.parametrize("cause", CAUSES)


@pytest.mark.newest(api="chat", stream=True)
@every_api
@both_ways
@every_cause
def test_every_cause_is_answered(server, api, stream, cause):
    reply = ask(server, api, stream=stream, **CAUSES[cause])
    assert (reply.content, reply.cut_short) == (ANSWER, False)
    assert "think>" not in reply.reasoning
    assert ANSWER not in reply.reasoning


@pytest.mark.newest_in_faults(api="messages", stream=True)
@every_api
@both_ways
@every_cause
def test_every_cause_ends_in_structured_output(server, api, stream, cause):
    assert ask(server, api, stream=stream, schema=CITY_SCHEMA, **CAUSES[cause]).content == JSON_ANSWER


@pytest.mark.newest_in_faults(api="messages", stream=True)
@every_api
@both_ways
@every_cause
def test_every_cause_ends_in_a_tool_call(server, api, stream, cause):
    reply = ask(server, api, stream=stream, tools="required", max_tokens=100, **CAUSES[cause])
    assert reply.calls == [(TOOL, {"room": "B12"})]


@every_api
@both_ways
def test_a_tool_call_is_an_answer(server, api, stream):
    before = repairs(server, "rescue")
    reply = ask(server, api, "Hello", stream=stream, tools="auto")
    assert (reply.content, reply.calls) == ("", [(TOOL, {"room": "B12"})])
    assert repairs(server, "rescue") == before


@both_ways
def test_structured_output_arrives_when_the_reasoning_is_hidden(server, stream):
    reply = ask(server, "chat", "Hello", stream=stream, schema=CITY_SCHEMA, include_reasoning=False)
    assert (reply.reasoning, reply.content) == ("", JSON_ANSWER)


@every_api
@both_ways
@pytest.mark.parametrize(("mood", "thought"), [(QUITS, QUITTING_THOUGHT), (MUTE, BRIEF_THOUGHT)])
def test_a_rescue_reports_the_clients_prompt_and_the_tokens_generated(server, api, stream, mood, thought):
    healthy = ask(server, api, BRIEF)
    generated, rescued = metric(server, "vllm:generation_tokens_total"), repairs(server, "rescue")
    reply = ask(server, api, mood, stream=stream)
    assert (reply.reasoning, reply.prompt_tokens) == (thought, healthy.prompt_tokens)
    assert reply.completion_tokens == metric(server, "vllm:generation_tokens_total") - generated
    assert repairs(server, "rescue") == rescued + 1


@both_ways
@pytest.mark.parametrize(("max_tokens", "content"), [(3, ""), (4, "Pari")])
def test_a_rescue_stays_within_max_tokens_and_says_length(server, stream, max_tokens, content):
    reply = ask(server, "chat", QUITS, stream=stream, max_tokens=max_tokens, thinking_token_budget=-1)
    assert (reply.content, reply.cut_short, reply.completion_tokens) == (content, True, max_tokens)


@pytest.mark.newest_in_faults
def test_silence_with_thinking_off_is_rescued(server):
    assert ask(server, "chat", MUTE, effort="none").content == ANSWER


def test_a_finished_prefill_is_not_pushed_to_say_more(server):
    # To the stand-in, the closing tag of a tool call is the end of what there is to say.
    messages = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Done </tool_call>"}]
    reply = chat(server, "", messages=messages, continue_final_message=True, add_generation_prompt=False).json()
    assert (reply["choices"][0]["finish_reason"], reply["usage"]["completion_tokens"]) == ("stop", 1)


def test_a_rescue_keeps_logprobs_in_step_with_tokens(server):
    choice = chat(server, QUITS, logprobs=True, top_logprobs=1, return_token_ids=True).json()["choices"][0]
    tokens = [entry["token"] for entry in choice["logprobs"]["content"]]
    assert "".join(tokens) == f"{QUITTING_THOUGHT}</think>{ANSWER}<|im_end|>"
    assert len(tokens) == len(choice["token_ids"])


@both_ways
def test_a_rescue_sees_through_a_kept_end_token(server, stream):
    assert ask(server, "chat", MUTE, stream=stream, include_stop_str_in_output=True).content == ANSWER


@pytest.mark.newest_in_faults
@every_api
def test_a_prompt_with_an_image_is_rescued(server, api):
    for _ in ("new to vLLM's image cache", "in it"):
        assert ask(server, api, with_image(QUITS, data_url(APIS.index(api)), api)).content == ANSWER


@every_cause
def test_each_of_several_choices_is_repaired(server, cause):
    choices = chat(server, n=3, seed=1, **CAUSES[cause]).json()["choices"]
    assert [(choice["index"], choice["message"]["content"].strip()) for choice in choices] == list(
        enumerate([ANSWER] * 3)
    )


def test_several_streamed_choices_stay_apart(server):
    events = chat(server, QUITS, n=2, stream=True).text.split("data: ")[1:-1]
    choices = [choice for event in events for choice in json.loads(event)["choices"]]
    for index in (0, 1):
        assert "".join(c["delta"].get("content") or "" for c in choices if c["index"] == index) == ANSWER


def test_each_conversation_of_a_batch_is_repaired(server):
    messages = [[{"role": "user", "content": text}] for text in ("Hello", QUITS, "Hello <|think_off|>")]
    reply = call(server, "POST", "/v1/chat/completions/batch", json={"messages": messages, "max_tokens": 64})
    assert [choice["message"]["content"].strip() for choice in reply.json()["choices"]] == [ANSWER] * 3


@every_api
@both_ways
def test_a_stop_string_ends_the_answer_and_not_the_thought(server, api, stream):
    before = repairs(server, "stop_strings")
    reply = ask(server, api, "Hello", stream=stream, stop=[" think", "\n", "s the"])
    assert (reply.content, reply.cut_short) == ("Paris i", False)
    assert "let me think again" in reply.reasoning
    assert repairs(server, "stop_strings") == before + 1


def test_a_stop_string_is_named_and_can_be_kept(server):
    choice = chat(server, BRIEF, stop="the", include_stop_str_in_output=True).json()["choices"][0]
    assert (choice["message"]["content"].strip(), choice["stop_reason"]) == ("Paris is the", "the")


@pytest.mark.parametrize("prompt", [BRIEF, "<|think_off|>"])
def test_an_answer_that_opens_with_the_stop_string_is_not_rescued(server, prompt):
    before = repairs(server, "rescue")
    assert ask(server, "chat", prompt, stop=["Par"]).content == ""
    assert repairs(server, "rescue") == before


@every_api
@both_ways
def test_a_switch_that_turns_thinking_on_keeps_the_thought_out_of_the_answer(server, api, stream):
    before = repairs(server, "thinking_off")
    reply = ask(server, api, f"{BRIEF} <|think_on|>", stream=stream, chat_template_kwargs={"enable_thinking": False})
    assert (reply.reasoning, reply.content) == (BRIEF_THOUGHT, ANSWER)
    assert repairs(server, "thinking_off") == before + 1


def await_running(server, number):
    deadline = time.monotonic() + 60
    while metric(server, "vllm:num_requests_running") != number:
        assert time.monotonic() < deadline, f"the engine never had {number} running"
        time.sleep(0.02)


@pytest.mark.newest_in_faults(stream=True)
@both_ways
@pytest.mark.parametrize(
    ("path", "extra"),
    [
        ("/v1/chat/completions", {}),
        ("/v1/chat/completions", {"n": 2, "stop": "never"}),
        ("/v1/responses", {"input": "Hello", "max_output_tokens": 4000}),
        ("/v1/messages", {}),
        ("/invocations", {}),
    ],
)
def test_a_client_that_disconnects_frees_the_engine(server, path, extra, stream):
    request = {"model": server.model, "messages": [{"role": "user", "content": "Hello"}], "max_tokens": 4000}
    body = json.dumps(request | {"thinking_token_budget": -1, "stream": stream} | extra)
    headers = f"Host: test\r\nx-api-key: {server.key}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    await_running(server, 0)
    before = metric(server, "vllm:generation_tokens_total")
    with socket.create_connection(("127.0.0.1", urlsplit(server.url).port)) as connection:
        connection.sendall(f"POST {path} HTTP/1.1\r\n{headers}\r\n\r\n{body}".encode())
        await_running(server, extra.get("n", 1))
    await_running(server, 0)
    assert metric(server, "vllm:generation_tokens_total") - before < 4000
