"""One question, put to any of the four APIs through the official clients."""

import json
import re
import subprocess
from dataclasses import dataclass
from functools import cache

import anthropic
import openai
import pytest
import requests
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from sparkwright import KIT
from tests.guard.script import BRIEF, BRIEF_THOUGHT, ENDLESS_THOUGHT, MUTE, QUITS
from tests.support.vllm import runtime_python

APIS = ("chat", "responses", "messages", "invocations")
# /invocations leads to the handler of chat completions, so CI may do without it.
every_api = pytest.mark.parametrize("api", [*APIS[:-1], pytest.param(APIS[-1], marks=pytest.mark.faults)])
both_ways = pytest.mark.parametrize("stream", [False, True])
TOOL = "read_door_sign"
TOOL_SCHEMA = {"type": "object", "properties": {"room": {"type": "string"}}, "required": ["room"]}
CITY_SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
# Each way to an empty answer, as arguments for ask().
CAUSES = {
    "thinks forever": {"prompt": "Hello"},
    "ends inside the thought": {"prompt": QUITS},
    "ends straight after it": {"prompt": MUTE},
    "stop string in the thought": {"prompt": BRIEF, "stop": [BRIEF_THOUGHT[-3:]]},
    "inline switch": {"prompt": "Hello <|think_off|>"},
    "effort none as a kwarg": {"prompt": "Hello", "chat_template_kwargs": {"reasoning_effort": "none"}},
}


@dataclass
class Reply:
    content: str
    reasoning: str
    calls: list
    cut_short: bool
    prompt_tokens: int
    completion_tokens: int


def make_moody_standin(directory):
    subprocess.run([runtime_python(), "-m", "tests.guard.moody_standin", directory], check=True, cwd=KIT)
    return directory


@cache
def openai_client(url, key):
    return openai.OpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0, timeout=120)


@cache
def anthropic_client(url, key):
    return anthropic.Anthropic(base_url=url, api_key=key, max_retries=0, timeout=120)


def call(server, method, path, **options):
    headers = {"Authorization": f"Bearer {server.key}"} | options.pop("headers", {})
    return requests.request(method, server.url + path, headers=headers, timeout=120, **options)


def metric(server, name):
    """The sum over every series whose line starts with `name`."""
    lines = call(server, "GET", "/metrics").text.splitlines()
    values = [float(line.split()[-1]) for line in lines if line.startswith(name)]
    assert values, f"/metrics has no {name}"
    return sum(values)


def ask(server, api, prompt, *, stream=False, max_tokens=64, effort=None, tools=None, schema=None, **extra):
    """`tools` is "auto" or "required". Any other argument goes into the body as it is, and so does `extra`."""
    extra |= extra.pop("extra", {})
    common = {"model": server.model, "stream": stream}
    if api == "messages":
        return _messages(server, common, prompt, max_tokens, effort, tools, schema, extra)
    if api == "responses":
        return _responses(server, common, prompt, max_tokens, effort, tools, schema, extra)
    body = common | {"messages": [{"role": "user", "content": prompt}], "max_tokens": max_tokens}
    if effort:
        body["reasoning_effort"] = effort
    if tools:
        function = {"name": TOOL, "parameters": TOOL_SCHEMA}
        body |= {"tools": [{"type": "function", "function": function}], "tool_choice": tools}
    if schema:
        body["response_format"] = {"type": "json_schema", "json_schema": {"name": "city", "schema": schema}}
    return _chat(server, "/invocations" if api == "invocations" else "/v1/chat/completions", body | extra)


def _chat(server, path, body):
    client = openai_client(server.url, server.key)
    streaming = {"stream": body["stream"], "stream_cls": openai.Stream[ChatCompletionChunk]}
    result = client.post(server.url + path, body=body, cast_to=ChatCompletion, **streaming)
    chunks = list(result) if body["stream"] else [result]
    choices = [choice for chunk in chunks for choice in chunk.choices]
    parts = [choice.delta if body["stream"] else choice.message for choice in choices]
    functions = [tool_call.function for part in parts for tool_call in part.tool_calls or []]
    arguments = "".join(function.arguments or "" for function in functions)
    (finish,) = [choice.finish_reason for choice in choices if choice.finish_reason]
    return Reply(
        "".join(part.content or "" for part in parts).strip(),
        "".join(getattr(part, "reasoning", None) or "" for part in parts),
        [(functions[0].name, json.loads(arguments))] if functions else [],
        finish == "length",
        chunks[-1].usage.prompt_tokens,
        chunks[-1].usage.completion_tokens,
    )


def _responses(server, body, prompt, max_tokens, effort, tools, schema, extra):
    if effort:
        body["reasoning"] = {"effort": effort}
    if tools:
        body |= {"tools": [{"type": "function", "name": TOOL, "parameters": TOOL_SCHEMA}], "tool_choice": tools}
    if schema:
        body["text"] = {"format": {"type": "json_schema", "name": "city", "schema": schema}}
    create = openai_client(server.url, server.key).responses.create
    response = create(**body, input=prompt, max_output_tokens=max_tokens, extra_body=extra)
    if body["stream"]:
        events, request = list(response), response.response.request
        response = events[-1].response
        if response.status == "failed":  # the SDK raises for the other APIs' errors, but not for this event
            raise openai.APIError(response.error.message, request, body=None)
        streamed = "".join(event.delta for event in events if event.type == "response.output_text.delta")
        # A client may read either, so an answer counts only if both hold it.
        content = streamed if streamed.strip() == response.output_text.strip() else ""
    else:
        content = response.output_text
    return Reply(
        content.strip(),
        "".join(part.text for item in response.output if item.type == "reasoning" for part in item.content),
        [(item.name, json.loads(item.arguments)) for item in response.output if item.type == "function_call"],
        response.status == "incomplete",
        response.usage.input_tokens,
        response.usage.output_tokens,
    )


def _messages(server, body, prompt, max_tokens, effort, tools, schema, extra):
    if "stop" in extra:
        body["stop_sequences"] = extra.pop("stop")
    if effort:
        body["output_config"] = {"effort": effort}
    if tools:
        body["tools"] = [{"name": TOOL, "input_schema": TOOL_SCHEMA}]
        body["tool_choice"] = {"type": "any" if tools == "required" else tools}
    if schema:
        body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
    body |= {"messages": [{"role": "user", "content": prompt}], "max_tokens": max_tokens, "extra_body": extra}
    messages = anthropic_client(server.url, server.key).messages
    if body.pop("stream"):
        with messages.stream(**body) as stream:
            message = stream.get_final_message()
    else:
        message = messages.create(**body)
    return Reply(
        "".join(block.text for block in message.content if block.type == "text").strip(),
        "".join(block.thinking for block in message.content if block.type == "thinking"),
        [(block.name, block.input) for block in message.content if block.type == "tool_use"],
        message.stop_reason == "max_tokens",
        message.usage.input_tokens,
        message.usage.output_tokens,
    )


def chat(server, prompt, *, read_lazily=False, **body):
    """The plain reply of chat completions, for fields that the other APIs lack."""
    body = {"messages": [{"role": "user", "content": prompt}], "max_tokens": 64} | body
    return call(server, "POST", "/v1/chat/completions", json=body, stream=read_lazily)


def repairs(server, name):
    return metric(server, f'sparkwright_guard_repairs_total{{repair="{name}"}}')


def budget_spent(reply):
    """The budget that an endless thought ran into: vLLM counts the prompt's line feed after <think> against it."""
    return len(re.findall("|".join(map(re.escape, ENDLESS_THOUGHT)), reply.reasoning)) + 1
