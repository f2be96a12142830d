"""Finds the conversations in a request of any API. Whatever is malformed is passed over, for vLLM to refuse."""

from typing import Any

Json = dict[str, Any]


def objects(value: object) -> list[Json]:
    """The objects in what should be a list of them."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def conversations(path: str, request: Json) -> list[list[Json]]:
    """Each conversation's messages, or on /v1/responses its items. Only the batch route has several."""
    if path.endswith("/v1/responses"):
        return [objects(request.get("input"))]
    messages = request.get("messages")
    if path.endswith("/batch") and isinstance(messages, list):
        return [objects(conversation) for conversation in messages]
    return [objects(messages)]
