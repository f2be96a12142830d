"""Requests in which a tool call begins inside the thought."""

from tests.guard.clients import TOOL, ask, chat
from tests.guard.script import HASTY

CALLS = [(TOOL, {"room": "B12"})]
REST_OF_THE_CALL = f"\n<function={TOOL}>\n<parameter=room>\nB12\n</parameter>\n</function>\n</tool_call><|im_end|>"


def calls_at_each_budget(server, api, stream, every=2, **extra):
    """The budget ends before the call, among its tokens, and after it."""
    request = {"stream": stream, "tools": "auto", "max_tokens": 100} | extra
    return [ask(server, api, HASTY, thinking_token_budget=budget, **request).calls for budget in range(26, 1, -every)]


def finish_a_call(server):
    """What the model writes after a prefilled thought that has spent its budget and ends in the start of a call."""
    messages = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "<think>\nAsk <tool_call>"}]
    prefill = {"messages": messages, "continue_final_message": True, "add_generation_prompt": False}
    choice = chat(server, "", thinking_token_budget=2, logprobs=True, top_logprobs=1, **prefill).json()["choices"][0]
    return "".join(entry["token"] for entry in choice["logprobs"]["content"])
