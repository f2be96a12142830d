from concurrent.futures import ThreadPoolExecutor

import anthropic
import openai
import pytest

from tests.guard.clients import APIS, ask, both_ways, budget_spent, call, chat, repairs
from tests.guard.script import ANSWER, BRIEF, BUDGETS, CONTEXT

pytestmark = pytest.mark.slow
every_api = pytest.mark.parametrize("api", APIS)


def spelled(api, budget):
    if api == "messages":
        return {"thinking": {"type": "enabled", "budget_tokens": budget}}
    return {"thinking_token_budget": budget}


@pytest.mark.newest_in_faults(api="chat")
@every_api
@pytest.mark.parametrize("effort", [None, *BUDGETS])
def test_the_default_follows_the_effort(server, api, effort):
    reply = ask(server, api, "Hello", effort=effort, max_tokens=200)
    assert (budget_spent(reply), reply.content) == (BUDGETS[effort or "medium"], ANSWER)


@pytest.mark.parametrize(
    ("top", "kwarg", "level"), [(None, " MAX ", "xhigh"), ("low", "high", "low"), (None, 7, "medium")]
)
def test_the_effort_is_the_one_that_the_template_gets(server, top, kwarg, level):
    reply = ask(server, "chat", "Hello", effort=top, max_tokens=200, chat_template_kwargs={"reasoning_effort": kwarg})
    assert budget_spent(reply) == BUDGETS[level]


@every_api
def test_reasoning_gets_half_of_max_tokens(server, api):
    reply = ask(server, api, "Hello", max_tokens=20)
    assert (budget_spent(reply), reply.content, reply.cut_short) == (10, ANSWER, False)


@every_api
@both_ways
@pytest.mark.parametrize("max_tokens", [1, 2, 3, 4, 5])
def test_the_smallest_max_tokens_get_the_start_of_an_answer_and_say_length(server, api, stream, max_tokens):
    reply = ask(server, api, "Hello", stream=stream, max_tokens=max_tokens)
    assert reply.content
    assert ANSWER.startswith(reply.content)
    assert (reply.cut_short, reply.completion_tokens) == (True, max_tokens)


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_a_nearly_full_context_gets_an_answer(server, api):
    frame = ask(server, api, "x").prompt_tokens - 1
    reply = ask(server, api, "x" * (CONTEXT - frame - 20), max_tokens=None)
    assert (reply.prompt_tokens, budget_spent(reply), reply.content) == (CONTEXT - 20, 10, ANSWER)


@every_api
@pytest.mark.parametrize(("asked", "spent"), [(3, 3), (50, 50), (63, 32), (64, 32), (10**30, 32)])
def test_a_clients_budget_wins_unless_it_leaves_no_room(server, api, asked, spent):
    reply = ask(server, api, "Hello", max_tokens=64, **spelled(api, asked))
    assert (budget_spent(reply), reply.content) == (spent, ANSWER)


@every_api
def test_minus_one_is_no_limit_and_its_length_shows(server, api):
    reply = ask(server, api, "Hello", **spelled(api, -1))
    assert (reply.content, reply.cut_short, reply.completion_tokens) == ("", True, 64)


def test_anthropics_thinking_disabled_gets_no_thought(server):
    reply = ask(server, "messages", "Hello", thinking={"type": "disabled"})
    assert (reply.reasoning, reply.content) == ("", ANSWER)


@every_api
def test_a_bad_budget_is_refused_by_name(server, api):
    with pytest.raises((openai.BadRequestError, anthropic.BadRequestError), match=r"budget.*-1 for no limit"):
        ask(server, api, "Hello", stream=True, **spelled(api, "lots"))


def test_concurrent_requests_keep_their_own_budgets(server):
    def spent(number):
        if number % 5 == 0:  # a row that has no budget of its own
            body = {"prompt": "<think>\n", "max_tokens": 30 + number}
            return "</think>" not in call(server, "POST", "/v1/completions", json=body).json()["choices"][0]["text"]
        api, budget = APIS[number % 4], -1 if number % 7 == 0 else 2 + number
        reply = ask(server, api, "Hello " * number, stream=number % 3 == 0, max_tokens=80, **spelled(api, budget))
        return budget_spent(reply) == (81 if budget == -1 else budget)

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(spent, range(48))) == [True] * 48


def test_only_a_budget_that_binds_is_counted(server):
    before = repairs(server, "budget")
    assert ask(server, "chat", BRIEF).content == ANSWER
    assert repairs(server, "budget") == before
    ask(server, "chat", "Hello")
    assert repairs(server, "budget") == before + 1


def test_raw_completions_are_not_repaired(server):
    def complete(prompt, **body):
        return call(server, "POST", "/v1/completions", json={"prompt": prompt, **body}).json()["choices"][0]

    assert complete("<think>\n", max_tokens=1)["text"] == "Hmm"
    assert complete("<think>\n", max_tokens=60)["finish_reason"] == "length"
    assert complete("<think>\n", max_tokens=60, stop=" me")["text"] == "Hmm, let"
    assert complete("[quits]<think>\n", max_tokens=60)["text"] == "Wait, no"


@pytest.mark.newest_in_faults
@pytest.mark.parametrize("prompt", ["Hello", "Hello <|think_off|>"])
def test_beam_search_answers_without_a_thought(server, prompt):
    reply = chat(server, prompt, use_beam_search=True, max_tokens=8).json()
    assert reply["choices"][0]["message"]["content"] == ANSWER
