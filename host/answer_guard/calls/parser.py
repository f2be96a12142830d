"""Puts reading.py in the place of vLLM's parser for Qwen, which takes any mention of a tag for the real thing."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from vllm.entrypoints.openai.responses import serving as responses
from vllm.reasoning import ReasoningParserManager
from vllm.sampling_params import StructuredOutputsParams
from vllm.tool_parsers import ToolParserManager

from ..exchange import Exchange, current_exchange
from ..installed import home_of
from ..schemas.tags import structural_tag
from ..thinking.prompts import ThinkTags
from .marks import THINK, THINK_END, TOOL_CALL, TOOL_CALL_END
from .offer import Offer
from .reading import Call, Reading

protocol = home_of("DeltaMessage")
make_call_id = home_of("make_tool_call_id").make_tool_call_id
split_delta = responses.split_delta


def is_qwens(parser_class: Any, tokenizer: Any) -> bool:
    """Whether the server's parsers are those for Qwen, and the model has Qwen's tags."""
    tags = [THINK, THINK_END, TOOL_CALL, TOOL_CALL_END]
    return (
        parser_class is not None
        and parser_class.reasoning_parser_cls in (None, ReasoningParserManager.get_reasoning_parser("qwen3"))
        and parser_class.tool_parser_cls in (None, ToolParserManager.get_tool_parser("qwen3_xml"))
        and all(tokenizer.decode(_tokens(tokenizer, tag)[:1], skip_special_tokens=True) == tag for tag in tags)
    )


def guarded(parser_class: Any, tokenizer: Any, tags: ThinkTags | None) -> Any:
    """`tags` is None on a server with no reasoning parser."""
    ends_of_turn = set(tokenizer.all_special_ids)

    @cache  # vLLM builds up to three for a request, each with its own lexers. What is left to them keeps no state
    def vllms_own(thinking: bool) -> Any:
        return parser_class(tokenizer, None, chat_template_kwargs={"enable_thinking": thinking})

    class GuardedParser(parser_class):
        def __init__(self, *_: Any, chat_template_kwargs: dict[str, Any] | None = None, **_options: Any) -> None:
            self._thinking = tags is not None and bool((chat_template_kwargs or {}).get("enable_thinking", True))
            self.__dict__.update(vars(vllms_own(self._thinking)))
            self._exchange = current_exchange.get() or Exchange()
            self._reading: Reading | None = None

        def adjust_request(self, request: Any) -> Any:
            offer = Offer.of(request) if self.tool_parser else None
            self._exchange.offer, self._exchange.starts_in_thought = offer, self._thinking
            if offer and offer.needs_grammar:
                request.structured_outputs = StructuredOutputsParams(structural_tag=structural_tag(offer))
                setattr(request, "response_format" if hasattr(request, "messages") else "text", None)
            return request

        def set_prompt_token_ids(self, prompt_token_ids: Sequence[int]) -> None:
            self._thinking = self._thinks_after(prompt_token_ids)

        def parse(
            self, model_output: str, request: Any, enable_auto_tools: bool = False, model_output_token_ids: Any = ()
        ) -> tuple[str | None, str | None, list[Any]]:
            self._reading = self._new_reading(self._thinking)
            parts = self._reading.read(model_output, last=True, ended_turn=ends_turn(model_output_token_ids))
            calls = [
                protocol.FunctionCall(id=make_call_id(), name=call.name, arguments=call.arguments)
                for call in self._wanted(parts.calls)
            ]
            return parts.reasoning or None, parts.content or None, calls

        def parse_delta(
            self, delta_text: str, delta_token_ids: Any, request: Any, prompt_token_ids: Any = None, *, finished: bool
        ) -> Any:
            if self._reading is None:
                self._reading = self._new_reading(self._thinks_after(prompt_token_ids or []))
            parts = self._reading.read(delta_text, last=finished, ended_turn=finished and ends_turn(delta_token_ids))
            fields: dict[str, Any] = {}
            if parts.reasoning and request.include_reasoning:
                fields["reasoning"] = parts.reasoning
            if parts.content:
                fields["content"] = parts.content
            if parts.calls and (calls := self._wanted(parts.calls)):
                fields["tool_calls"] = list(map(_as_delta, calls))
            return protocol.DeltaMessage(**fields) if fields else None

        def count_reasoning_tokens(self, token_ids: Sequence[int]) -> int:
            if tags is None or not self._thinking:
                return 0
            end = tags.call if self._reading and self._reading.called_in_thought else tags.end
            return token_ids.index(end) if end in token_ids else len(token_ids)

        def _thinks_after(self, prompt: Sequence[int]) -> bool:
            return self._thinking and tags is not None and tags.last_tag(prompt)[0] != tags.end

        def _new_reading(self, thinking: bool) -> Reading:
            return Reading(self._exchange.offer, thinking=thinking, call_begun=self._exchange.call_begun)

        def _wanted(self, calls: list[Call]) -> list[Call]:
            offer = self._exchange.offer
            return [call for call in calls if call.index == 0] if offer and offer.is_single else calls

    def ends_turn(tokens: Sequence[int]) -> bool:
        return bool(tokens) and tokens[-1] in ends_of_turn

    return GuardedParser


def keep_calls_together() -> None:
    """Of one step, /v1/responses sends the content first, which would close a call before the rest of its arguments."""

    def continues_a_call(delta: Any) -> bool:
        return bool(delta.tool_calls) and delta.tool_calls[0].function.name is None

    def split_in_order(delta: Any) -> list[Any]:
        parts: list[Any] = split_delta(delta)
        return sorted(parts, key=continues_a_call, reverse=True) if len(parts) > 1 else parts

    responses.split_delta = split_in_order


def _as_delta(call: Call) -> Any:
    if call.name is None:
        return protocol.DeltaToolCall(index=call.index, function=protocol.DeltaFunctionCall(arguments=call.arguments))
    function = protocol.DeltaFunctionCall(name=call.name, arguments=call.arguments)
    return protocol.DeltaToolCall(index=call.index, id=make_call_id(), type="function", function=function)


def _tokens(tokenizer: Any, text: str) -> list[int]:
    return list(tokenizer.encode(text, add_special_tokens=False))
