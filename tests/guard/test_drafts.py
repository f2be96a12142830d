"""With drafts on, each thought closes at its own budget, whatever else is in the batch."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from tests.guard.clients import ask, budget_spent, metric
from tests.guard.neighbours import SPENT_BUDGETS, complete, continue_a_thought, fill_the_context, thought_beside
from tests.guard.script import ANSWER, BUDGETS, CONTEXT

pytestmark = pytest.mark.slow
DRAFTED = "vllm:spec_decode_num_draft_tokens_total"
ACCEPTED = "vllm:spec_decode_num_accepted_tokens_total"


@pytest.mark.newest
@pytest.mark.parametrize("temperature", [0, 0.7])
@pytest.mark.parametrize("budget", range(60, 64))  # moves the closing tag through each place in a step
def test_drafts_are_accepted_up_to_the_budget(server, temperature, budget):
    accepted = metric(server, ACCEPTED)
    reply = ask(server, "chat", "Hello", max_tokens=100, thinking_token_budget=budget, temperature=temperature)
    assert (budget_spent(reply), reply.content) == (budget, ANSWER)
    assert metric(server, ACCEPTED) - accepted > budget / 2


@pytest.mark.parametrize("temperature", [0, 0.7])
def test_a_wrong_draft_is_rejected(server, temperature):
    drafted, accepted = metric(server, DRAFTED), metric(server, ACCEPTED)
    # This prompt ends as it begins, so ngram drafts "xyz" after the model's line feed.
    text = complete(server, "Hello<think>\nxyz Hello<think>", 4, temperature=temperature)
    assert text == f"\nHmm, let me</think>\n\n{ANSWER}"
    assert metric(server, DRAFTED) - drafted >= 3
    assert metric(server, ACCEPTED) == accepted


@pytest.mark.newest_in_faults(neighbour="thinking disabled")
@pytest.mark.newest_in_faults(neighbour="0 on raw completions")
@pytest.mark.newest_in_faults(neighbour="spent by a raw prompt")
@pytest.mark.newest_in_faults(neighbour="spent in an earlier turn of a raw prompt")
@pytest.mark.parametrize("neighbour", SPENT_BUDGETS)
def test_a_spent_budget_leaves_another_clients_thought_alone(server, neighbour):
    assert thought_beside(server, SPENT_BUDGETS[neighbour]) == BUDGETS["medium"]


def test_a_budget_that_ends_in_a_step_without_drafts_leaves_another_clients_thought_alone(server):
    neighbour = partial(ask, api="chat", prompt="Hello", thinking_token_budget=3)
    assert thought_beside(server, neighbour) == BUDGETS["medium"]


@pytest.mark.newest
def test_a_spent_budget_closes_its_own_thought_at_once(server):
    assert complete(server, "<think>\n", 0) == f"</think>\n\n{ANSWER}"
    assert complete(server, "<think>\nA long thought\n", 5) == f"</think>\n\n{ANSWER}"
    assert continue_a_thought(server)["content"].strip() == ANSWER


@pytest.mark.newest_in_faults
@pytest.mark.parametrize("min_tokens", [0, 4])
def test_a_thought_closed_in_the_prompt_leaves_the_rest_of_the_context_to_the_answer(server, min_tokens):
    reply = fill_the_context(server, tokens_left=4, thinking_token_budget=0, min_tokens=min_tokens)
    assert (reply.content, reply.cut_short) == ("Paris is", True)
    assert reply.prompt_tokens + reply.completion_tokens == CONTEXT


def test_preempted_requests_keep_their_own_budgets(server):
    def think(budget):
        # Prompts that start differently share no blocks of the cache.
        reply = ask(server, "chat", f"{budget} {'x' * 600}", max_tokens=200, thinking_token_budget=budget)
        return budget_spent(reply), reply.content

    # The prompts fill the cache, and then each thought needs one more block of 128 tokens.
    budgets = range(130, 146)
    preemptions = metric(server, "vllm:num_preemptions_total")
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(think, budgets)) == [(budget, ANSWER) for budget in budgets]
    assert metric(server, "vllm:num_preemptions_total") > preemptions
