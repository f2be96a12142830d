"""Requests whose thought must close at once, and a way to put one in the same step as another client's request."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import psutil

from tests.guard.clients import APIS, ask, budget_spent, call, chat
from tests.guard.script import CONTEXT

SECONDS_TO_REACH_THE_ENGINE = 0.15


def complete(server, prompt, budget, **extra):
    body = {"prompt": prompt, "max_tokens": 16, "thinking_token_budget": budget} | extra
    return call(server, "POST", "/v1/completions", json=body).json()["choices"][0]["text"]


def continue_a_thought(server):
    messages = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "<think>\nA long thought\n"}]
    prefill = {"messages": messages, "continue_final_message": True, "add_generation_prompt": False}
    reply = chat(server, "", thinking_token_budget=5, **prefill)
    reply.raise_for_status()
    return reply.json()["choices"][0]["message"]


def ask_in_a_batch(server):
    body = {"messages": [[{"role": "user", "content": "Hello"}]] * 2, "max_tokens": 64, "thinking_token_budget": 0}
    return call(server, "POST", "/v1/chat/completions/batch", json=body).json()["choices"]


def fill_the_context(server, tokens_left=2, **body):
    frame = call(server, "POST", "/tokenize", json={"messages": [{"role": "user", "content": "x"}]}).json()["count"] - 1
    return ask(server, "chat", "x" * (CONTEXT - frame - tokens_left), max_tokens=None, **body)


SPENT_BUDGETS = {
    "thinking disabled": partial(ask, api="messages", prompt="Hello", thinking={"type": "disabled"}),
    **{f"0 on {api}": partial(ask, api=api, prompt="Hello", thinking_token_budget=0) for api in APIS},
    "1, which the prompt's line feed spends": partial(ask, api="chat", prompt="Hello", thinking_token_budget=1),
    "half of 3 tokens": partial(ask, api="chat", prompt="Hello", max_tokens=3),
    "0 in a batch": ask_in_a_batch,
    "0 on raw completions": partial(complete, prompt="<think>\n", budget=0),
    "spent by a raw prompt": partial(complete, prompt="<think>\nA long thought\n", budget=5),
    "spent in an earlier turn of a raw prompt": partial(complete, prompt="<think>\nA thought<|im_end|>\n", budget=5),
    "spent by a prefilled thought": continue_a_thought,
    "no room to close it in the prompt": fill_the_context,
}


@contextmanager
def engine_paused(server):
    processes = psutil.Process(server.pid).children(recursive=True)
    for process in processes:
        process.suspend()
    try:
        yield
    finally:
        for process in processes:
            process.resume()


def thought_beside(server, neighbour):
    """How long a plain request thinks when it starts together with the neighbour's, in the batch's first row."""
    # A first request is slow to reach the engine. Once in the prefix cache, even a long prompt starts in one step.
    ask(server, "chat", "Hello", max_tokens=1)
    neighbour(server)
    with ThreadPoolExecutor(2) as pool, engine_paused(server):
        plain = pool.submit(ask, server, "chat", "Hello")
        time.sleep(SECONDS_TO_REACH_THE_ENGINE)
        other = pool.submit(neighbour, server)
        time.sleep(SECONDS_TO_REACH_THE_ENGINE)
    other.result()
    return budget_spent(plain.result())
