"""One round of tool use as an agent makes it: the call, its result, and an answer that uses the result."""

import json
from contextlib import suppress

from .. import planted
from ..outcome import USE_OUR_TEMPLATE, Failed, Json, Unlucky, quote
from ..probe import Probe
from ..replies import Completion, completion_of

NAME = "read_door_sign"
TOOL = {
    "type": "function",
    "function": {
        "name": NAME,
        "description": "Returns the text on the sign at a room's door.",
        "parameters": {
            "type": "object",
            "properties": {"room": {"type": "string", "description": "The room's number."}},
            "required": ["room"],
        },
    },
}
QUESTION = {"role": "user", "content": "Which animal is named on the door sign of room B12? Look it up with the tool."}
MAX_TOKENS = 512
SET_THE_PARSER = "serve with --enable-auto-tool-choice --tool-call-parser qwen3_xml"


def run(probe: Probe) -> str:
    call = probe.with_tries(lambda: _call(probe), planted.TRIES, "call")
    probe.with_tries(lambda: _answer(probe, call), planted.TRIES, "answer")
    return f"the model called {NAME} with {quote(call['function']['arguments'], 60)} and answered from its result"


def _call(probe: Probe) -> Json:
    reply = _ask(probe, [QUESTION], "the server has no tool parser", SET_THE_PARSER)
    if not reply.tool_calls:
        as_text = "<tool_call>" in reply.content or "<function=" in reply.content
        raise Unlucky(
            f"the tool call came as text: {reply}" if as_text else f"the model called no tool: {reply}",
            expected=f"a call of {NAME} in tool_calls",
            cause="the tool parser does not match the model's format"
            if as_text
            else "the chat template leaves the tools out of the prompt, or the model cannot use tools",
            remedy=SET_THE_PARSER if as_text else USE_OUR_TEMPLATE,
        )
    call = reply.tool_calls[0]
    with suppress(LookupError, TypeError, ValueError):
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        if call["id"] and name == NAME and isinstance(json.loads(arguments)["room"], str):
            return {"id": call["id"], "type": "function", "function": {"name": name, "arguments": arguments}}
    raise Unlucky(
        f"the tool call is malformed: {quote(json.dumps(call))}",
        expected=f"an id, the name {NAME}, and arguments as a JSON string that holds `room`",
        cause="the tool parser does not match the model's format",
        remedy=SET_THE_PARSER,
    )


def _answer(probe: Probe, call: Json) -> None:
    animal = planted.animal()
    messages: list[Json] = [
        QUESTION,
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": f"The sign says: home of the {animal}."},
    ]
    reply = _ask(probe, messages, "the chat template cannot render a past call or its result", USE_OUR_TEMPLATE)
    if not planted.names(reply, animal):
        raise Unlucky(
            f"the answer does not use the tool's result: {'the model called again' if reply.tool_calls else reply}",
            expected=f"an answer that names the {animal}",
            cause="the chat template drops tool results",
            remedy=USE_OUR_TEMPLATE,
        )


def _ask(probe: Probe, messages: list[Json], cause_if_rejected: str, remedy: str) -> Completion:
    exchange = probe.send_chat(messages, MAX_TOKENS, tools=[TOOL])
    if probe.rejected(exchange):
        raise Failed(
            f"a request with {'a tool result' if len(messages) > 1 else 'tools'} got HTTP {exchange.status}: "
            f"{exchange.complaint}",
            expected="HTTP 200",
            cause=cause_if_rejected,
            remedy=remedy,
        )
    reply = completion_of(exchange)
    if reply.finish_reason == "length":  # a missing budget is for the `budget` check to report
        probe.tries.append(f"{MAX_TOKENS} tokens ran out, so the request was repeated with thinking off")
        return probe.chat(messages, MAX_TOKENS, tools=[TOOL], **planted.NO_THINKING)
    return reply
