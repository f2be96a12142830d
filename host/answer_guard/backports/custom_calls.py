"""Turns the model's calls of custom tools, which vLLM reports as calls of functions, into what the client expects."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any

from openai.types.responses import (
    ResponseCustomToolCall,
    ResponseCustomToolCallInputDeltaEvent,
    ResponseCustomToolCallInputDoneEvent,
)
from pydantic_core import from_json

from .history import CUSTOM_INPUT


@dataclass
class CustomCalls:
    """A custom call that was cut off is never completed: unlike half of a JSON object, half a text looks whole."""

    names: set[tuple[str | None, str]]  # each custom tool's namespace and name
    tools: list[Any]  # these two as the client sent them, since a response repeats them
    tool_choice: Any
    _streaming: bool = False  # whether the stream is inside a custom call
    _arguments: str = ""
    _sent: str = ""

    def restore(self, response: Any) -> None:
        response.tools, response.tool_choice = self.tools, self.tool_choice
        output = [item for item in response.output if not (self._is_custom(item) and item.status == "incomplete")]
        response.output = [as_custom(item) if self._is_custom(item) else item for item in output]

    async def restore_stream(self, events: AsyncGenerator[Any, None]) -> AsyncGenerator[Any, None]:
        number = 0
        async with aclosing(events):
            async for event in events:
                for restored in self._restore_event(event):
                    restored.sequence_number = number
                    number += 1
                    yield restored

    def _restore_event(self, event: Any) -> list[Any]:
        if event.type == "response.output_item.added" and self._is_custom(event.item):
            self._streaming, self._arguments, self._sent = True, "", ""
            event.item = as_custom(event.item)
        elif event.type in ("response.created", "response.in_progress", "response.completed", "response.incomplete"):
            self.restore(event.response)
        elif self._streaming:
            return self._inside_a_call(event)
        return [event]

    def _inside_a_call(self, event: Any) -> list[Any]:
        if event.type == "response.function_call_arguments.delta":
            self._arguments += event.delta
            return self._delta(event.item_id, event.output_index)
        if event.type != "response.output_item.done":
            return [] if event.type == "response.function_call_arguments.done" else [event]
        self._streaming = False
        if event.item.status == "incomplete":
            return []
        event.item = as_custom(event.item)
        done = ResponseCustomToolCallInputDoneEvent(
            type="response.custom_tool_call_input.done",
            input=event.item.input,
            item_id=event.item.id,
            output_index=event.output_index,
            sequence_number=0,
        )
        return [done, event]

    def _delta(self, item_id: str, output_index: int) -> list[Any]:
        text = input_of(self._arguments)
        if text == self._sent or not text.startswith(self._sent):
            return []
        delta = ResponseCustomToolCallInputDeltaEvent(
            type="response.custom_tool_call_input.delta",
            delta=text[len(self._sent) :],
            item_id=item_id,
            output_index=output_index,
            sequence_number=0,
        )
        self._sent = text
        return [delta]

    def _is_custom(self, item: Any) -> bool:
        return item.type == "function_call" and (item.namespace, item.name) in self.names


def as_custom(call: Any) -> Any:
    fields = call.model_dump(include={"id", "call_id", "name", "namespace", "status"})
    return ResponseCustomToolCall(type="custom_tool_call", input=input_of(call.arguments), **fields)


def input_of(arguments: str) -> str:
    """The text so far, also where the model gave the one parameter another name."""
    try:
        values = from_json(arguments, allow_partial="trailing-strings")
    except ValueError:
        return ""
    if not isinstance(values, dict):
        return ""
    return next((value for value in (values.get(CUSTOM_INPUT), *values.values()) if isinstance(value, str)), "")
