"""Requests that offer tools, and those in which a call begins inside the thought."""

from tests.guard.clients import TOOL, TOOL_SCHEMA, ask, chat
from tests.guard.script import HASTY

CALLS = [(TOOL, {"room": "B12"})]
REST_OF_THE_CALL = f"\n<function={TOOL}>\n<parameter=room>\nB12\n</parameter>\n</function>\n</tool_call><|im_end|>"
CALL = f"<tool_call>{REST_OF_THE_CALL}".removesuffix("<|im_end|>")
OTHER_TOOL = {"name": "knock", "parameters": TOOL_SCHEMA}  # its name does not make the stand-in call it


def offering(api, functions, choice=None):
    """Arguments for ask(), in that API's spelling."""
    if api == "messages":
        tools = [{"input_schema": each["parameters"]} | each for each in functions]
    else:
        tools = [{"type": "function"} | (each if api == "responses" else {"function": each}) for each in functions]
    return {"extra": {"tools": tools} | ({"tool_choice": choice} if choice else {})}


def calls_at_each_budget(server, api, stream, every=2, **extra):
    """The budget ends before the call, among its tokens, and after it."""
    request = {"stream": stream, "tools": "auto", "max_tokens": 100} | extra
    return [ask(server, api, HASTY, thinking_token_budget=budget, **request).calls for budget in range(26, 1, -every)]


def after_a_begun_call(server):
    """The choice that follows a prefilled thought that has spent its budget and ends in the start of a call."""
    messages = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "<think>\nAsk <tool_call>"}]
    prefill = {"messages": messages, "continue_final_message": True, "add_generation_prompt": False}
    prefill |= offering("chat", [OTHER_TOOL])["extra"]
    return chat(server, "", thinking_token_budget=2, logprobs=True, top_logprobs=1, **prefill).json()["choices"][0]


def finish_a_call(server):
    return "".join(entry["token"] for entry in after_a_begun_call(server)["logprobs"]["content"])
