"""On /v1/responses, a call that was cut off says so, and so do the response and the stream's last event.

vLLM marks only a response that ran out of tokens, and only as a whole, while agents act on each item as it arrives.
"""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

Events = AsyncGenerator[Any, None]


def report_incomplete(handler: Any) -> None:
    create = handler.create_responses

    async def create_responses(*args: Any, **options: Any) -> Any:
        reply = await create(*args, **options)
        if isinstance(reply, AsyncGenerator):
            return _marked(reply)
        if hasattr(reply, "output"):  # an error has none
            _mark_response(reply)
        return reply

    handler.create_responses = create_responses


def _mark_response(response: Any) -> None:
    last = response.output[-1] if response.output else None
    if last and last.type == "function_call" and (response.status == "incomplete" or _is_open(last)):
        response.status = "incomplete"
        _mark(last)


def _is_open(call: Any) -> bool:
    try:
        json.loads(call.arguments or "{}")
    except (ValueError, RecursionError):
        return True
    return False


def _mark(call: Any) -> None:
    """Open JSON also stops a client that reads no status. vLLM's own parsers close whatever they have."""
    if not _is_open(call):
        call.arguments = call.arguments.removesuffix("}")
    if call.type == "function_call":
        call.status = "incomplete"


async def _marked(events: Events) -> Events:
    held: list[Any] = []  # a call's closing events; vLLM makes the next at once, and that tells how the call ended
    async with aclosing(events):
        async for event in events:
            if _closes_a_call(event):
                held.append(event)
                continue
            ran_out = False
            if event.type in ("response.completed", "response.incomplete"):
                _mark_response(event.response)
                if ran_out := event.response.status == "incomplete":
                    event = event.model_copy(update={"type": "response.incomplete"})
            while held:
                closing = held.pop(0)
                call = getattr(closing, "item", closing)
                if ran_out or _is_open(call):
                    _mark(call)
                yield closing
            yield event


def _closes_a_call(event: Any) -> bool:
    if event.type == "response.output_item.done":
        return bool(event.item.type == "function_call")
    return bool(event.type == "response.function_call_arguments.done")
