"""A flood's requests never end by themselves here, so whoever is answered was given a slot by the rule."""

import json
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from tests.door import haproxy
from tests.guard.clients import APIS, ask, both_ways, call, metric
from tests.guard.crowd import await_engine, sent, with_another_key
from tests.guard.script import ANSWER, BRIEF, DRAFTS, SETTINGS
from tests.support.vllm import serve

pytestmark = pytest.mark.slow

SLOTS, CONTEXT = 3, 131072
PATIENCE_SECONDS = 10
DROPPED = "sparkwright_guard_dropped_readers_total"
HELLO = [{"role": "user", "content": "Hello"}]
ENDLESS = {"max_tokens": CONTEXT - 1000, "thinking_token_budget": -1}
CHAT = ("/v1/chat/completions", ENDLESS | {"messages": HELLO})
RAW = ENDLESS | {"prompt": "<think>"}
# Each way to queue sequences, and how many it queues.
FLOODS = {
    "chat": (*CHAT, 1),
    "a priority of the client's own": (CHAT[0], CHAT[1] | {"priority": -(2**62)}, 1),
    "choices": (CHAT[0], CHAT[1] | {"n": 5}, 5),
    "a batch": ("/v1/chat/completions/batch", ENDLESS | {"messages": [HELLO] * 4}, 4),
    "responses": ("/v1/responses", ENDLESS | {"input": "Hello", "max_output_tokens": ENDLESS["max_tokens"]}, 1),
    "messages": ("/v1/messages", CHAT[1], 1),
    "invocations": ("/invocations", CHAT[1], 1),
    "raw prompts with choices": ("/v1/completions", RAW | {"prompt": ["<think>"] * 3, "n": 2}, 6),
}


def crowded(model, **settings):
    settings = SETTINGS | {"spark_max_num_seqs": SLOTS, "spark_max_model_len": CONTEXT} | settings
    return serve(model, settings=settings)


@pytest.fixture(scope="module")
def flooder(roomy):
    with crowded(roomy, **DRAFTS) as running:
        yield running


@pytest.fixture(scope="module")
def roomy(moody, tmp_path_factory):
    """The moody stand-in, with a context that no test outlasts."""
    folder = shutil.copytree(moody, tmp_path_factory.mktemp("roomy") / "model")
    config = json.loads((folder / "config.json").read_text())
    config["text_config"]["max_position_embeddings"] = CONTEXT
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def answered_in_the_next_free_slot(flooder, flood, question):
    path, body, queued = flood
    with ThreadPoolExecutor(1) as pool, ExitStack() as held:
        first, *_ = [held.enter_context(sent(flooder, *CHAT)) for _ in range(SLOTS)]
        await_engine(flooder, SLOTS, 0)  # a lone client has the whole server
        held.enter_context(sent(flooder, path, body))
        await_engine(flooder, SLOTS, queued)
        reply = pool.submit(question, with_another_key(flooder))
        await_engine(flooder, SLOTS, queued + 1)
        first.close()
        answer = reply.result(timeout=60)
        await_engine(flooder, SLOTS, queued - 1)  # the slot goes back to the flood
    await_engine(flooder, 0, 0)
    return answer


@pytest.mark.parametrize("flood", FLOODS)
def test_no_kind_of_flood_keeps_another_key_from_the_next_free_slot(flooder, flood):
    reply = answered_in_the_next_free_slot(flooder, FLOODS[flood], lambda light: ask(light, "chat", BRIEF))
    assert reply.content == ANSWER


@both_ways
@pytest.mark.parametrize("api", APIS)
def test_every_api_gets_the_next_free_slot(flooder, api, stream):
    reply = answered_in_the_next_free_slot(flooder, FLOODS["chat"], lambda light: ask(light, api, BRIEF, stream=stream))
    assert reply.content == ANSWER


@pytest.mark.faults
def test_keys_take_turns_with_no_reasoning_parser(roomy):
    def complete(light):
        return call(light, "POST", "/v1/completions", json={"prompt": "<think>", "max_tokens": 2})

    with crowded(roomy, spark_reasoning_parser="none") as flooder, pytest.MonkeyPatch.context() as patch:
        patch.delitem(CHAT[1], "thinking_token_budget")
        flood = (CHAT[0], CHAT[1] | {"n": 5}, 5)
        assert answered_in_the_next_free_slot(flooder, flood, complete).json()["usage"]["completion_tokens"] == 2


def read_slowly(connection, until):
    """Takes less than the engine makes, so that the server always has a backlog for it."""
    while not until.wait(0.5):
        assert connection.recv(4096)


def is_closed(connection):
    """Reads what the buffers held. A stream that goes on has no end."""
    deadline = time.monotonic() + 60
    with suppress(ConnectionResetError):
        while connection.recv(1 << 20):
            if time.monotonic() > deadline:
                return False
    return True


def test_only_a_reader_that_has_stopped_loses_its_slot_and_only_when_someone_waits(flooder):
    path, body = CHAT
    stream, done, dropped = body | {"stream": True}, threading.Event(), metric(flooder, DROPPED)
    with ThreadPoolExecutor(1) as pool, ExitStack() as held:
        held.callback(done.set)
        held.enter_context(sent(flooder, path, body))  # not streamed: it has nothing to read yet
        slow = held.enter_context(sent(flooder, path, stream, receive_buffer=4096))
        reading = pool.submit(read_slowly, slow, done)
        stopped = held.enter_context(sent(flooder, path, stream, receive_buffer=4096))
        time.sleep(PATIENCE_SECONDS + 4)
        await_engine(flooder, SLOTS, 0)
        assert metric(flooder, DROPPED) == dropped

        light = with_another_key(flooder)
        assert ask(light, "chat", BRIEF).content == ANSWER
        assert is_closed(stopped)
        held.enter_context(sent(light, path, body | {"n": 3}))
        await_engine(flooder, SLOTS, 2)
        time.sleep(3)
        assert (metric(flooder, DROPPED), reading.done()) == (dropped + 1, False)
        done.set()
    await_engine(flooder, 0, 0)


def test_a_reader_that_has_stopped_behind_the_door_gives_way_too(flooder):
    path, body = CHAT
    dropped, wordy = metric(flooder, DROPPED), body | {"stream": True, "logprobs": True, "top_logprobs": 2}
    with haproxy.in_front_of(flooder) as at_the_door, ExitStack() as held:
        held.enter_context(sent(at_the_door, path, body | {"n": SLOTS - 1}))
        stopped = held.enter_context(sent(at_the_door, path, wordy, receive_buffer=4096))
        await_engine(flooder, SLOTS, 0)
        assert ask(with_another_key(at_the_door), "chat", BRIEF).content == ANSWER
        assert is_closed(stopped) and metric(flooder, DROPPED) == dropped + 1
    await_engine(flooder, 0, 0)


def test_unread_streams_of_every_api_give_way(flooder):
    dropped, light = metric(flooder, DROPPED), with_another_key(flooder)
    wordy = (CHAT[0], CHAT[1] | {"logprobs": True, "top_logprobs": 20})
    with ExitStack() as held:
        for path, body, *_ in (wordy, FLOODS["responses"], FLOODS["messages"]):
            held.enter_context(sent(flooder, path, body | {"stream": True}, receive_buffer=4096))
        await_engine(flooder, SLOTS, 0)
        held.enter_context(sent(light, CHAT[0], CHAT[1] | {"n": SLOTS}))
        await_engine(flooder, SLOTS, SLOTS)
        await_engine(flooder, SLOTS, 0)
        assert metric(flooder, DROPPED) == dropped + SLOTS
    await_engine(flooder, 0, 0)
