"""One conversation, written as each route wants it, and the prompt that the server makes of it."""

import json

from tests.guard.clients import TOOL, call
from tests.guard.images import data_url

GENERATING = ("/v1/chat/completions", "/v1/chat/completions/batch", "/invocations", "/v1/responses", "/v1/messages")
ROUTES = (*GENERATING, "/v1/messages/count_tokens", "/tokenize", "/v1/chat/completions/render")


class Chat:
    def text(self, text):
        return {"type": "text", "text": text}

    def image(self, shade):
        return {"type": "image_url", "image_url": {"url": data_url(shade)}}

    def user(self, *parts):
        return {"role": "user", "content": list(parts)}

    def assistant(self, text):
        return {"role": "assistant", "content": text}

    def call(self, arguments):
        function = {"name": TOOL, "arguments": arguments}
        return {"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": function}]}

    def result(self, *parts):
        return {"role": "tool", "tool_call_id": "c", "content": list(parts)}

    def body(self, messages):
        return {"messages": messages, "max_tokens": 1}


class Batch(Chat):
    def body(self, messages):
        return super().body([messages])


class Responses(Chat):
    def text(self, text):
        return {"type": "input_text", "text": text}

    def image(self, shade):
        return {"type": "input_image", "image_url": data_url(shade), "detail": "auto"}

    def call(self, arguments):
        return {"type": "function_call", "call_id": "c", "name": TOOL, "arguments": arguments}

    def result(self, *parts):
        return {"type": "function_call_output", "call_id": "c", "output": list(parts)}

    def body(self, messages):
        return {"input": messages, "max_output_tokens": 1}


class Messages(Chat):
    def image(self, shade):
        source = {"type": "base64", "media_type": "image/png", "data": data_url(shade).partition(",")[2]}
        return {"type": "image", "source": source}

    def call(self, arguments):
        return {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": TOOL, "input": arguments}]}

    def result(self, *parts):
        return self.user({"type": "tool_result", "tool_use_id": "c", "content": list(parts)})


def dialect(route):
    kinds = {"/batch": Batch, "/v1/responses": Responses, "/v1/messages": Messages}
    return next((kind for word, kind in kinds.items() if word in route), Chat)()


def post(server, route, messages, **extra):
    return call(server, "POST", route, json={"model": server.model} | dialect(route).body(messages) | extra)


def prompt_length(server, route, messages, **extra):
    reply = post(server, route, messages, **extra)
    assert reply.status_code == 200, reply.text
    found = reply.json()
    found = found.get("usage") or found
    return found.get("prompt_tokens") or found.get("input_tokens") or found.get("count") or len(found["token_ids"])


def responses_prompt(server, items, **extra):
    """Of the generating routes, only this one and chat completions can show their prompt."""
    reply = post(server, "/v1/responses", items, enable_response_messages=True, **extra)
    assert reply.status_code == 200, reply.text
    tokens = reply.json()["input_messages"][0]["tokens"]
    return call(server, "POST", "/detokenize", json={"tokens": tokens}).json()["prompt"]


def chat_prompt(server, messages):
    reply = post(server, "/tokenize", messages)
    assert reply.status_code == 200, reply.text
    return call(server, "POST", "/detokenize", json={"tokens": reply.json()["tokens"]}).json()["prompt"]


def events(reply):
    assert reply.status_code == 200, reply.text
    found = [json.loads(line[6:]) for line in reply.text.splitlines() if line.startswith("data: {")]
    return [event for event in found if event.get("type") not in ("ping", "keepalive")]  # busy cores make silences
