"""A plain request for each route that generates, and the error that comes back, in that route's own shape."""

import json

from tests.guard.clients import TOOL, call
from tests.guard.script import BRIEF

CHAT, BATCH, RESPONSES, MESSAGES = "/v1/chat/completions", "/v1/chat/completions/batch", "/v1/responses", "/v1/messages"
COMPLETIONS, TOKENS, INVOCATIONS = "/v1/completions", "/inference/v1/generate", "/invocations"
ROUTES = (CHAT, BATCH, RESPONSES, MESSAGES, COMPLETIONS, TOKENS, INVOCATIONS)


def body_for(server, path, text=BRIEF, /, **options):
    messages = [{"role": "user", "content": text}]
    if path == TOKENS:
        stream = options.pop("stream", False)
        return {"token_ids": [5] * len(text), "stream": stream, "sampling_params": {"max_tokens": 64} | options}
    bodies = {
        BATCH: {"messages": [messages, messages]},
        RESPONSES: {"input": text, "max_output_tokens": 64},
        COMPLETIONS: {"prompt": text},
    }
    return {"model": server.model, "max_tokens": 64} | bodies.get(path, {"messages": messages}) | options


def with_schema(path, schema):
    if path == MESSAGES:
        return {"output_config": {"format": {"type": "json_schema", "schema": schema}}}
    if path == RESPONSES:
        return {"text": {"format": {"type": "json_schema", "name": "a", "schema": schema}}}
    if path == TOKENS:
        return {"structured_outputs": {"json": schema}}
    return {"response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": schema}}}


def with_forced_tool(path, schema):
    if path == MESSAGES:
        return {"tools": [{"name": TOOL, "input_schema": schema, "strict": True}], "tool_choice": {"type": "any"}}
    function = {"name": TOOL, "parameters": schema, "strict": True}
    tool = {"type": "function"} | (function if path == RESPONSES else {"function": function})
    return {"tools": [tool], "tool_choice": "required"}


def post(server, path, body, **options):
    headers = {"Content-Type": "application/json"} | options.pop("headers", {})
    data = body if isinstance(body, bytes) else json.dumps(body)
    return call(server, "POST", path, data=data, headers=headers, **options)


def error_of(reply, status=400):
    assert reply.status_code == status, reply.text[:500]
    assert len(reply.content) < 4096
    whole = reply.json()
    if MESSAGES in reply.url:
        kinds = {400: "invalid_request_error", 401: "authentication_error", 404: "not_found_error"}
        assert whole == {"type": "error", "error": {"type": kinds[status], "message": whole["error"]["message"]}}
    else:
        assert (whole.keys(), whole["error"].keys()) == ({"error"}, {"message", "type", "param", "code"})
    return whole["error"]


def refusal(server, path, body):
    return error_of(post(server, path, body))["message"]
