"""On /v1/responses, running out of tokens shows in the call that was cut off, and in the stream's last event.

vLLM marks only the response as a whole, while agents act on each item as it arrives.
"""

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
        if getattr(reply, "status", None) == "incomplete":
            _mark_last_call(reply)
        return reply

    handler.create_responses = create_responses


def _mark_last_call(response: Any) -> None:
    if response.output and response.output[-1].type == "function_call":
        _mark(response.output[-1])


def _mark(call: Any) -> None:
    """vLLM closes the JSON of whatever arguments it has. Left open, they also stop a client that reads no status."""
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
            if event.type in ("response.completed", "response.incomplete") and event.response.status == "incomplete":
                event = event.model_copy(update={"type": "response.incomplete"})
                _mark_last_call(event.response)
                for closing in held:
                    _mark(getattr(closing, "item", closing))
            while held:
                yield held.pop(0)
            yield event


def _closes_a_call(event: Any) -> bool:
    if event.type == "response.output_item.done":
        return bool(event.item.type == "function_call")
    return bool(event.type == "response.function_call_arguments.done")
