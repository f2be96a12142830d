"""Real deaths of the real server, by requests that its guard does not know. Five starts take a few minutes."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import psutil
import pytest
import requests

from tests.guard.routes import CHAT, MESSAGES, body_for, post, refusal, with_schema
from tests.guard.script import SETTINGS
from tests.support.vllm import serve

pytestmark = [pytest.mark.slow, pytest.mark.faults]
KILLS_THE_ENGINE = CHAT, {"stop_token_ids": [999_999], "min_tokens": 2}
SEGFAULTS_THE_API = MESSAGES, with_schema(MESSAGES, {"type": "string", "pattern": "\0"})


def send_killer(server, killer):
    path, options = killer
    try:
        return post(server, path, body_for(server, path, **options)).status_code
    except requests.RequestException:
        return None


def begin_thinking(server, name):
    """Returns once the request runs. It goes on for seconds."""
    body = body_for(server, CHAT, f"{name}'s secret", stream=True, max_tokens=3000, thinking_token_budget=-1)
    return post(server, CHAT, body, stream=True)


def is_answered(server, name):
    try:
        return '"completion_tokens":3000' in begin_thinking(server, name).text
    except requests.RequestException:
        return False


def exit_of(server):
    return psutil.Process(server.pid).wait(120)


def first_death(server, killer):
    streams = [begin_thinking(server, name) for name in ("Ada", "Bob")]
    assert send_killer(server, killer) in (500, None)
    status = exit_of(server)
    assert len(list(server.notes.glob("running-*"))) == len(streams) + 1
    return status


def second_death(server, killer):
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


def test_a_killer_strikes_twice_and_then_only_it_is_refused(moody, tmp_path):
    def start():
        flags = ("--middleware", "tests.guard.unaware.Unaware", "--shutdown-timeout", "0")
        return serve(moody, *flags, settings=SETTINGS, restart_of=SimpleNamespace(key="one-key", notes=tmp_path))

    with start() as server:
        first_death(server, KILLS_THE_ENGINE)
        assert "EngineCore encountered a fatal error" in server.log.read_text()
    with start() as server:
        second_death(server, KILLS_THE_ENGINE)
    with start() as server:
        only_the_killer_is_refused(server, KILLS_THE_ENGINE)
        assert first_death(server, SEGFAULTS_THE_API) == -signal.SIGSEGV
    with start() as server:
        second_death(server, SEGFAULTS_THE_API)
    with start() as server:
        only_the_killer_is_refused(server, SEGFAULTS_THE_API)
        only_the_killer_is_refused(server, KILLS_THE_ENGINE)
        cut_off = begin_thinking(server, "Cy")
        os.kill(server.pid, signal.SIGTERM)
        exit_of(server)
        cut_off.close()
    (left,) = set(tmp_path.iterdir()) - set(tmp_path.glob("usage*"))  # the orderly stop has blamed nobody
    assert left.name == "deaths.json"
    assert "secret" not in left.read_text()
    assert server.key not in left.read_text()
