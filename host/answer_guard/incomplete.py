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
        response.output[-1].status = "incomplete"


async def _marked(events: Events) -> Events:
    call_done = None  # held back for the next event, which vLLM makes at once and which tells how the call ended
    async with aclosing(events):
        async for event in events:
            if event.type == "response.completed" and event.response.status == "incomplete":
                event = event.model_copy(update={"type": "response.incomplete"})
                _mark_last_call(event.response)
                if call_done:
                    call_done.item.status = "incomplete"
            if call_done:
                yield call_done
                call_done = None
            if event.type == "response.output_item.done" and event.item.type == "function_call":
                call_done = event
            else:
                yield event
