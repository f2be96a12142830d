"""Real deaths of the real server, by requests that its guard does not know, and an orderly stop. Each start is slow."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from types import SimpleNamespace

import psutil
import pytest
import requests

from tests.guard.crowd import await_engine
from tests.guard.routes import CHAT, MESSAGES, RESPONSES, TOKENS, body_for, post, refusal, with_schema
from tests.guard.script import SETTINGS
from tests.support.box import until
from tests.support.vllm import NEWEST, OLDEST, serve

pytestmark = [pytest.mark.slow, pytest.mark.faults]
KILLS_THE_ENGINE = CHAT, {"stop_token_ids": [999_999], "min_tokens": 2}
SEGFAULTS_THE_API = MESSAGES, with_schema(MESSAGES, {"type": "string", "pattern": "\0"})


def send_killer(server, killer):
    path, options = killer
    try:
        return post(server, path, body_for(server, path, **options)).status_code
    except requests.RequestException:
        return None


def begin_thinking(server, name, tokens=3000):
    """Returns once the request runs. It goes on for seconds."""
    body = body_for(server, CHAT, f"{name}'s secret", stream=True, max_tokens=tokens, thinking_token_budget=-1)
    return post(server, CHAT, body, stream=True)


def is_answered(server, name):
    try:
        return '"completion_tokens":3000' in begin_thinking(server, name).text
    except requests.RequestException:
        return False


def exit_of(server):
    return psutil.Process(server.pid).wait(120)


def death_among_bystanders(server, killer):
    """Ada and Bob run side by side, after one death as before it."""
    streams = [begin_thinking(server, name) for name in ("Ada", "Bob")]
    assert send_killer(server, killer) in (500, None)
    status = exit_of(server)
    assert len(list(server.notes.glob("running-*"))) == len(streams) + 1
    return status


def death_in_turn(server, killer):
    """All three retry at once. Ada is ahead of the killer, and Bob behind it."""
    with ThreadPoolExecutor() as pool:
        ada = begin_thinking(server, "Ada")
        killing = pool.submit(send_killer, server, killer)
        time.sleep(0.5)
        bob = pool.submit(is_answered, server, "Bob")
        assert '"completion_tokens":3000' in ada.text
        assert killing.result() in (500, None)
        assert not bob.result()
    exit_of(server)


def only_the_killer_is_refused(server, killer):
    path, options = killer
    for stream in (False, True):
        assert "each time the server died" in refusal(server, path, body_for(server, path, stream=stream, **options))
    assert is_answered(server, "Bob")


def test_a_killer_is_singled_out_and_then_only_it_is_refused(moody, tmp_path):
    def start():
        flags = ("--middleware", "tests.guard.unaware.Unaware", "--shutdown-timeout", "0")
        return serve(moody, *flags, settings=SETTINGS, restart_of=SimpleNamespace(key="one-key", notes=tmp_path))

    with start() as server:
        death_among_bystanders(server, KILLS_THE_ENGINE)
        assert "EngineCore encountered a fatal error" in server.log.read_text()
    with start() as server:
        death_among_bystanders(server, KILLS_THE_ENGINE)
    with start() as server:
        death_in_turn(server, KILLS_THE_ENGINE)
    with start() as server:
        only_the_killer_is_refused(server, KILLS_THE_ENGINE)
        assert death_among_bystanders(server, SEGFAULTS_THE_API) == -signal.SIGSEGV
    with start() as server:
        assert send_killer(server, SEGFAULTS_THE_API) is None  # with nothing beside it
        exit_of(server)
    with start() as server:
        only_the_killer_is_refused(server, SEGFAULTS_THE_API)
        only_the_killer_is_refused(server, KILLS_THE_ENGINE)
        cut_off = begin_thinking(server, "Cy")
        await_engine(server, running=1, waiting=0)
        os.kill(server.pid, signal.SIGTERM)
        until(lambda: "engine client stopped" in server.log.read_text(), 120)
        cut_off.close()  # vLLM may leave it open, and then waits for it
        exit_of(server)
    (left,) = set(tmp_path.iterdir()) - set(tmp_path.glob("usage*"))  # the orderly stop has blamed nobody
    assert left.name == "deaths.json"
    assert "secret" not in left.read_text()
    assert server.key not in left.read_text()


@pytest.mark.parametrize("version", [OLDEST, NEWEST])
def test_a_request_that_comes_during_an_orderly_stop_is_told_to_try_again(moody, version):
    with serve(moody, settings=SETTINGS | {"vllm_version": version}) as server:
        running = begin_thinking(server, "Ada", tokens=1000)
        await_engine(server, running=1, waiting=0)
        # The engine hears of the stop first, as it can for a request that is already on its way.
        (core,) = (child for child in psutil.Process(server.pid).children() if "EngineCore" in child.cmdline()[0])
        core.terminate()
        until(lambda: "draining in-flight" in server.log.read_text(), 30, every=0.01)
        for path in (CHAT, MESSAGES, RESPONSES):
            assert post(server, path, body_for(server, path)).status_code in (500, 503)
            events = post(server, path, body_for(server, path, stream=True)).text
            assert '"error"' in events and "response.completed" not in events, events

        os.kill(server.pid, signal.SIGTERM)
        until(lambda: not post(server, "/tokenize", {"prompt": "Hi"}).ok, 5, every=0.01)
        for path, stream in product([CHAT, MESSAGES, TOKENS], [False, True]):
            reply = post(server, path, body_for(server, path, stream=stream))
            assert (reply.status_code, "Try again" in reply.text) == (503, True), reply.text
        if version == OLDEST:  # the other takes minutes for it
            assert '"completion_tokens":1000' in running.text
