"""Real text to measure with: the kit's own workloads, or a user's file of chat requests."""

import json
import os
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from checks.outcome import Json
from host.contract.manifest import id_of
from sparkwright import KIT, user_files
from sparkwright.errors import BadInput
from sparkwright.measure import WORKLOAD_OUTPUT_TOKENS, WORKLOADS
from sparkwright.measure.load import Request
from sparkwright.settings import yaml_file

MOST_REQUESTS = 10_000
LIMITS = ("max_tokens", "max_completion_tokens")
EXAMPLE = '{"messages": [{"role": "user", "content": "Hello"}]}'


@dataclass(frozen=True)
class Workload:
    name: str
    requests: list[Json]
    places: list[str]  # of each request, for a message about it

    @property
    def identity(self) -> Json:
        return {"name": self.name, "requests": len(self.requests), "digest": id_of(json.dumps(self.requests))}

    def to_send(self, first: int, count: int, output_tokens: int | None = None) -> list[Request]:
        """Starts over at the end. Each lap has its own salt, so the cache serves only what its requests share."""
        salt, requests = secrets.token_hex(16), []
        for number in range(count):
            lap, index = number // len(self.requests), (first + number) % len(self.requests)
            written = self.requests[index]
            limit = output_tokens or next(filter(None, map(written.get, LIMITS)), WORKLOAD_OUTPUT_TOKENS)
            body = {name: value for name, value in written.items() if name not in LIMITS}
            requests.append(Request(body | {"max_tokens": limit, "cache_salt": f"{salt}{lap}"}, self.places[index]))
        return requests


def load(name_or_file: str) -> Workload:
    if name_or_file in WORKLOADS:
        requests = list(_shipped(yaml_file.read(KIT / f"files/workloads/{name_or_file}.yml")))
        return Workload(name_or_file, requests, [f"{name_or_file}, request {n + 1}" for n in range(len(requests))])
    path = Path(name_or_file)
    if not os.access(path, os.F_OK):
        raise BadInput(f"{path}: No such file or directory. Name {', '.join(WORKLOADS)}, or a JSONL file of requests.")
    numbered = enumerate(user_files.read(path).split("\n"), 1)
    lines = {f"{path}:{number}": line for number, line in numbered if line.strip()}
    if not lines:
        raise BadInput(f"{path}: it holds no request. Write one on each line, such as {EXAMPLE}.")
    if len(lines) > MOST_REQUESTS:
        raise BadInput(f"{path}: it holds over {MOST_REQUESTS:,} requests. Keep a sample of them.")
    return Workload(path.name, [_request(place, line) for place, line in lines.items()], list(lines))


def _shipped(document: Json) -> Iterator[Json]:
    for question in document.get("questions", []):
        yield {"messages": [{"role": "user", "content": question}]}
    tools = [_tool(name, **described) for name, described in document.get("tools", {}).items()]
    messages = [{"role": "system", "content": document.get("instructions")}]
    for number, turn in enumerate(document.get("turns", [])):
        if "user" not in turn:
            yield {"messages": messages, "tools": tools}
        messages = [*messages, *_messages(turn, f"call_{number}")]


def _tool(name: str, about: str, parameters: dict[str, str]) -> Json:
    properties = {parameter: {"type": "string", "description": text} for parameter, text in parameters.items()}
    schema = {"type": "object", "properties": properties, "required": list(parameters)}
    return {"type": "function", "function": {"name": name, "description": about, "parameters": schema}}


def _messages(turn: Json, call_id: str) -> list[Json]:
    if "call" not in turn:
        return [{"role": role, "content": text} for role, text in turn.items()]
    name, arguments = turn["call"]
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    result = {"role": "tool", "tool_call_id": call_id, "content": turn["result"]}
    return [{"role": "assistant", "content": "", "tool_calls": [call]}, result]


def _request(place: str, line: str) -> Json:
    """Messages never quote the line, which may be private."""
    try:
        request = json.loads(line)
        json.dumps(request, allow_nan=False)
    except json.JSONDecodeError as error:
        _refuse(place, f"not JSON at column {error.colno}. Write one whole request on each line, such as {EXAMPLE}")
    except (ValueError, RecursionError):
        _refuse(place, "a number is not finite, or the nesting is too deep. Correct or remove this line")
    if isinstance(request, dict) and isinstance(request.get("body"), dict):  # a line of OpenAI's batch files
        request = request["body"]
    if not isinstance(request, dict) or not _are_messages(request.get("messages")):
        _refuse(place, f"a request needs `messages`, each with a `role`, as in {EXAMPLE}")
    if request.get("n") not in (None, 1):
        _refuse(place, "n: one request is one stream here. Remove it")
    for name in LIMITS:
        if request.get(name) is not None and not (type(request[name]) is int and request[name] > 0):
            _refuse(place, f"{name}: write a whole number above 0, or remove it")
    return request


def _are_messages(messages: Any) -> bool:
    is_filled = isinstance(messages, list) and bool(messages)
    return is_filled and all(isinstance(each, dict) and isinstance(each.get("role"), str) for each in messages)


def _refuse(place: str, remedy: str) -> NoReturn:
    raise BadInput(f"{place}: {remedy}.") from None
