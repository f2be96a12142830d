"""Seeded requests over all that a server's OpenAPI document accepts, and what is wrong with the replies.

`python -m tests.guard.generated --requests 20000` is the long run.
"""

import argparse
import json
import random
import re
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import requests

from tests.guard.clients import CITY_SCHEMA, TOOL, TOOL_SCHEMA, call, make_moody_standin
from tests.guard.images import data_url, with_image
from tests.guard.script import BRIEF, CONTEXT, DRAFTS, QUITS, SETTINGS
from tests.support.vllm import serve

LONGEST_ERROR = 4096
INTEGERS = [0, 1, 1, 2, 2, 3, 5, 20, 100, -1, -2, CONTEXT, 999_999, 2**31, 2**63 - 1, 2**63, 2**64, -(2**63)]
NUMBERS = [0.0, 0.5, 0.9, 1.0, 1.5, 2.0, -1.0, -2.0, 1e-300, 1e-9, 1e39, 1e308, float("inf"), float("nan")]
TEXTS = [
    *("", " ", "a", "1", "Hello", TOOL, QUITS, "\0", "\n", "é😀", "</think>", "<|im_end|>", "<|image_pad|>", "{}", "["),
    *(
        "[a-z]+",
        "(?=a)b",
        'root ::= "a" root?',
        "root ::= root",
        'start: "a"',
        "data:image/png;base64,AAAA",
        "/a" * 3000,
    ),
]
SCHEMAS = [
    *(CITY_SCHEMA, {}, {"$ref": "#"}, {"enum": []}, {"type": "array", "uniqueItems": True}, {"type": 5}),
    *({"type": "string", "pattern": pattern} for pattern in ("\0", "(?=a)b", "^$", "[^\\s\\S]")),
    {"type": "object", "properties": {"a": {"type": "integer", "minimum": 5, "maximum": 1}}, "required": ["a"]},
]
# Many more items in these would only make the run slow.
SHORT = {"max_tokens": 24, "max_completion_tokens": 24, "max_output_tokens": 24, "n": 3}
ONLY_SAMPLING_SHOWS = re.compile("No output satisfies|breaks its schema|did not make the call")
PYTHONS_WORDS = re.compile(
    r"\w+(Error|Exception)[:(]|object (is not|has no)|not (subscriptable|iterable|supported between)|unhashable"
    r"""|index out of range|unexpected keyword|positional argument|"message": "'\w+'"|Traceback"""
)


class Generator:
    """Starts from a request that works, and redraws a few fields: one that is wrong everywhere gets nowhere."""

    def __init__(self, document, model, seed):
        self._definitions, self._model, self._chance = document["components"]["schemas"], model, random.Random(seed)
        posts = {path: methods["post"] for path, methods in document["paths"].items() if "post" in methods}
        bodies = {path: post.get("requestBody", {}).get("content", {}) for path, post in posts.items()}
        self._schemas = {path: body.get("application/json", {}).get("schema", {}) for path, body in bodies.items()}
        self._schemas["/invocations"] = self._schemas["/v1/chat/completions"]
        self._schemas["/generative_scoring"] = {"properties": {name: {} for name in self._plain("/generative_scoring")}}

    def request(self):
        paths = sorted(self._schemas)
        weights = [6 if "max_" in json.dumps(self._plain(path)) else 1 for path in paths]
        (path,) = self._chance.choices(paths, weights)
        schema = self._resolved(self._schemas[path])
        body = self._value(schema, 0, optional=0) if schema else {}
        body = (body if isinstance(body, dict) else {}) | self._plain(path)
        for _ in range(self._chance.choice([1, 1, 2, 2, 3, 5])):
            self._redraw(body, schema)
        return path, body

    def _plain(self, path):
        pick = self._chance.choice
        api = "messages" if "/messages" in path else "responses" if "/responses" in path else "chat"
        text = pick([BRIEF, "Hello", QUITS])
        messages = [{"role": "user", "content": pick([text, text, with_image(text, data_url(pick(range(256))), api)])}]
        if api == "responses" and messages[0]["content"] != text:
            messages = messages[0]["content"]
        common = {"model": self._model, "stream": pick([False, True])}
        if path.endswith("derender") or "{" in path:
            return {"model": self._model}
        if path == "/v1/responses":
            tools = [{"type": "function", "name": TOOL, "parameters": pick([TOOL_SCHEMA, *SCHEMAS])}]
            forced = pick([{}, {}, {"tools": tools, "tool_choice": pick(["auto", "required"])}])
            return common | forced | {"input": messages, "max_output_tokens": 24}
        if path == "/inference/v1/generate":
            return common | {"token_ids": [5] * pick([1, 300, CONTEXT - 2]), "sampling_params": {"max_tokens": 8}}
        if path == "/generative_scoring":
            return {"query": "a", "items": ["b"], "label_token_ids": [5], "request_id": "a", "priority": 0}
        if path.endswith("/batch"):
            return {"messages": [messages, messages], "max_tokens": 24}
        if path.startswith("/v1/completions"):
            return common | {"prompt": pick(["<think>\n", [5, 6], ["a", "b"]]), "max_tokens": 8}
        if "/chat/" in path or api == "messages" or path == "/invocations":
            json_schema = {"type": "json_schema", "json_schema": {"name": "a", "schema": pick(SCHEMAS)}}
            return (
                common | pick([{}, {}, {}, {"response_format": json_schema}]) | {"messages": messages, "max_tokens": 24}
            )
        return {"model": self._model}

    def _redraw(self, body, schema):
        fields = self._resolved(schema).get("properties")
        if not fields:
            return
        conversation = [name for name in ("messages", "input", "tools", "sampling_params") if name in fields]
        name = self._chance.choice(conversation if conversation and self._chance.random() < 0.25 else sorted(fields))
        if "sampling_params" in fields and self._chance.random() < 0.7:
            name = "sampling_params"
        if name == "sampling_params":
            self._redraw(body.setdefault(name, {}), self._definitions.get("SamplingParams", fields[name]))
        elif name in SHORT:
            body[name] = self._chance.choice([value for value in INTEGERS if not SHORT[name] < value <= CONTEXT])
        else:
            body[name] = self._value(fields[name], 1)

    def _resolved(self, schema):
        while True:
            if "$ref" in schema:
                schema = self._definitions[schema["$ref"].rpartition("/")[2]]
            elif options := schema.get("anyOf") or schema.get("oneOf"):
                schema = self._chance.choices(options, [0.1 if one.get("type") == "null" else 1 for one in options])[0]
            else:
                return schema

    def _value(self, schema, depth, optional=0.3):
        pick, schema = self._chance.choice, self._resolved(schema if isinstance(schema, dict) else {})
        if "const" in schema or "enum" in schema:
            return pick(schema.get("enum") or [schema.get("const")])
        kind = schema.get("type") or pick(["integer", "number", "string", "boolean", "null", "object", "array"])
        size = pick([0, 1, 1, 1, 2, 3]) if depth < 7 else 0
        if kind == "array":
            return [self._value(schema.get("items"), depth + 1) for _ in range(size)]
        if kind != "object":
            simple = {"integer": INTEGERS, "number": NUMBERS, "string": TEXTS, "boolean": [False, True]}
            return pick(simple.get(kind, [None]))
        if fields := schema.get("properties"):
            wanted = [name for name in fields if name in schema.get("required", ()) or self._chance.random() < optional]
            return {name: self._value(fields[name], depth + 1, optional / 2) for name in wanted}
        others = schema.get("additionalProperties")
        if not isinstance(others, dict) and self._chance.random() < 0.5:
            return pick(SCHEMAS)
        names = [*TEXTS[:6], "5", "-1", "enable_thinking", "prompt_token_ids", "image", "image_mode", "crop_size"]
        return {pick(names): self._value(others, depth + 2) for _ in range(size)}


def outcome(server, path, body):
    """The reply's status, and what is wrong with it, if anything."""
    try:
        reply = call(server, "POST", path, data=json.dumps(body), headers={"Content-Type": "application/json"})
    except requests.RequestException as error:
        return None, f"no whole reply: {type(error).__name__}"
    status = reply.status_code
    if status >= 500:
        return status, reply.text[:300]
    if status < 400:
        failed = re.search(r'^(data: {"error"|event: (error|response.failed))', reply.text, re.M)
        return status, f"in the stream: {reply.text[-300:]}" if failed and not ONLY_SAMPLING_SHOWS.search(
            reply.text
        ) else None
    if PYTHONS_WORDS.search(reply.text):
        return status, f"an exception's text: {reply.text[:300]}"
    error = reply.json()
    shape = {"type", "error"} if path.startswith("/v1/messages") else {"error"}
    if error.keys() != shape or not error["error"]["message"] or len(reply.content) > LONGEST_ERROR:
        return status, f"a misshapen error of {len(reply.content)} bytes: {reply.text[:300]}"
    return status, None


def run(server, seeds, at_once=8):
    """A count of the statuses, and each fault with its seed and request. It ends early if the server dies."""
    document = call(server, "GET", "/openapi.json").json()
    statuses, faults = Counter(), []

    def attempt(seed):
        path, body = Generator(document, server.model, seed).request()
        return seed, path, body, *outcome(server, path, body)

    with ThreadPoolExecutor(at_once) as pool:
        for start in range(0, len(seeds), 100):
            for seed, path, body, status, fault in pool.map(attempt, seeds[start : start + 100]):
                statuses[status] += 1
                if fault:
                    faults.append(f"seed {seed}, {path}: {status} {fault}\n    {json.dumps(body):.700}")
            if outcome(server, "/v1/completions", {"prompt": "a", "max_tokens": 1}) != (200, None):
                return statuses, [*faults, f"the server is down:\n{server.log.read_text()[-6000:]}"]
    return statuses, faults


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=5000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--no-drafts", action="store_true", help="vLLM takes logit_bias and min_p only without drafts")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        settings = SETTINGS if args.no_drafts else SETTINGS | DRAFTS
        with serve(make_moody_standin(Path(folder)), settings=settings) as running:
            counted, found = run(running, range(args.first_seed, args.first_seed + args.requests))
    print(*found, f"{len(found)} faults; statuses: {dict(counted)}", sep="\n")
    sys.exit(bool(found))
