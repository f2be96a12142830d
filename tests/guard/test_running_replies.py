"""What the supervisor asks of the guard around a restart: who is running, an end to them, and whose budgets apply."""

import json
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import anthropic
import openai
import pytest

from host.answer_guard.replying.running import CUT, LIST
from host.contract import keys
from tests.guard.clients import APIS, ask, budget_spent, call
from tests.guard.crowd import await_engine, counted, sent
from tests.guard.script import ANSWER, BRIEF, BUDGETS
from tests.support.box import until

pytestmark = pytest.mark.slow
ENDLESS = {"max_tokens": 4000, "thinking_token_budget": -1}
HELLO = {"messages": [{"role": "user", "content": "Hi"}]}


@pytest.fixture
def checks(server):
    """The server as the host's own checks see it."""
    file, key = server.keys_file.with_name(keys.CHECKS_FILE), secrets.token_hex()
    file.write_text(key)
    yield replace(server, key=key)
    file.unlink()


def test_only_the_checks_learn_of_running_replies_or_end_them(server, checks, person):
    with sent(person, "/v1/chat/completions", HELLO | ENDLESS):
        await_engine(server, 1, 0)
        for method, route in ("GET", LIST), ("POST", LIST), ("GET", CUT), ("POST", CUT):
            unknown, ours = (call(server, method, path) for path in ("/sparkwright/nothing", route))
            assert (ours.status_code, ours.text) == (404, unknown.text)
        (running,) = call(checks, "GET", LIST).json()
        assert running["name"] == person.name and 0 < running["seconds"] < 60
    until(lambda: call(checks, "GET", LIST).json() == [], 30, every=0.05)


@pytest.mark.newest(api="chat")
@pytest.mark.newest_in_faults
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", APIS[:3])
def test_a_cut_ends_a_reply_with_its_apis_error_and_is_counted(server, checks, person, api, stream):
    with ThreadPoolExecutor(1) as pool:
        reply = pool.submit(ask, person, api, "Hi", stream=stream, **ENDLESS)
        await_engine(server, 1, 0)
        time.sleep(0.1)  # so that a stream has begun
        assert [each["name"] for each in call(checks, "POST", CUT).json()] == [person.name]
        assert call(checks, "GET", LIST).json() == []
        with pytest.raises(anthropic.APIError if api == "messages" else openai.APIError, match="stopping or restart"):
            reply.result()
    errors, _, tokens = counted(person, 1)
    assert errors == 1 and tokens < ENDLESS["max_tokens"] / 2
    await_engine(server, 0, 0)
    assert ask(person, api, BRIEF, stream=stream).content == ANSWER


def test_people_have_the_offered_budget_and_the_checks_the_current_one(server, checks):
    def budgets():
        return [budget_spent(ask(caller, "chat", "Hi", effort="low")) for caller in (server, checks)]

    current, offered = (server.keys_file.with_name(name) for name in ("guard.json", "offered.json"))
    before = current.read_text()
    try:
        offered.unlink()
        offered.write_text(before)
        current.write_text(json.dumps(json.loads(before) | {"budgets": BUDGETS | {"low": 12}}))
        assert budgets() == [BUDGETS["low"], 12]
        offered.write_text(current.read_text())
        assert budgets() == [12, 12]
    finally:
        current.write_text(before)
        offered.unlink()
        offered.symlink_to(current.name)
