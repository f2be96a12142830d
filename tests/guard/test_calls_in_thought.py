"""A tool call that begins inside the thought has ended it."""

import pytest

from tests.guard.clients import APIS, ask, both_ways, call, metric, repairs
from tests.guard.hasty import CALLS, REST_OF_THE_CALL, after_a_begun_call, calls_at_each_budget, finish_a_call
from tests.guard.neighbours import complete
from tests.guard.script import ANSWER, HASTY, HASTY_THOUGHT

pytestmark = pytest.mark.slow
WHOLE = f"{HASTY_THOUGHT}<tool_call>{REST_OF_THE_CALL}".removesuffix("<|im_end|>")


@pytest.mark.newest(api="chat")
@pytest.mark.newest_in_faults(api="responses", stream=True)
@pytest.mark.newest_in_faults(api="messages", stream=True)
@both_ways
@pytest.mark.parametrize("api", APIS)
def test_the_default_budget_leaves_the_call_alone(server, api, stream):
    before = repairs(server, "budget")
    reply = ask(server, api, HASTY, stream=stream, tools="auto")
    assert (reply.reasoning, reply.content, reply.calls, reply.cut_short) == (HASTY_THOUGHT, "", CALLS, False)
    assert repairs(server, "budget") == before


@pytest.mark.newest_in_faults(stream=True)
@both_ways
def test_no_budget_harms_it(server, stream):
    assert all(calls == CALLS for calls in calls_at_each_budget(server, "chat", stream))


@pytest.mark.parametrize("budget", range(4, 9))
def test_a_call_that_begins_among_the_drafts_is_left_alone(server, budget):
    # The model's own words earlier in the prompt let ngram draft them. A prompt's text has other tokens.
    first = {"prompt": f"{HASTY}<think>\n", "max_tokens": 40, "return_token_ids": True}
    choice = call(server, "POST", "/v1/completions", json=first).json()["choices"][0]
    prompt = [*choice["prompt_token_ids"], *choice["token_ids"], *choice["prompt_token_ids"]]
    accepted = metric(server, "vllm:spec_decode_num_accepted_tokens_total")
    assert complete(server, prompt, budget, max_tokens=40) == WHOLE
    assert metric(server, "vllm:spec_decode_num_accepted_tokens_total") - accepted > 10


def test_a_call_begun_in_the_prompt_is_left_alone(server):
    assert finish_a_call(server) == REST_OF_THE_CALL
    assert after_a_begun_call(server)["message"]["tool_calls"][0]["function"]["name"] == CALLS[0][0]
    assert f"{complete(server, '<think>Ask <tool_call>', 0, max_tokens=40)}<|im_end|>" == REST_OF_THE_CALL


def test_a_batch_offers_no_tools_and_so_gets_its_answer(server):
    body = {"messages": [[{"role": "user", "content": HASTY}]], "max_tokens": 64}
    (choice,) = call(server, "POST", "/v1/chat/completions/batch", json=body).json()["choices"]
    assert choice["message"]["content"].strip() == ANSWER
