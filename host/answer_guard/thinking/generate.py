"""Stands in for `engine_client.generate`, the one call in which all of vLLM's APIs end."""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any

from vllm.sampling_params import RequestOutputKind

from .. import installed
from ..calls.prose import Calls
from ..config import Config
from ..exchange import Exchange, current_exchange
from ..metrics import count
from .budget import CALLS_ARGUMENT, OUT_OF_REACH, choose_budget, default_budget
from .choice import Choice, Turn
from .merging import joined, several_choices
from .prompts import Prompt, ThinkTags, extended, open_thought_length
from .quoted_tags import QuotedTags
from .sequels import Results
from .whole_calls import WholeCalls

WORKER_EXTENSION = "answer_guard.thinking.tracker.WorkerExtension"


class GuardedGenerate:
    def __init__(self, engine: Any, config: Config, tags: ThinkTags, calls: Calls) -> None:
        """`calls` is what begins a call where a request offers tools."""
        self._engines_generate = engine.generate
        self._engine = engine
        self._repairs = config.repairs
        self._tags = tags
        self._calls = calls
        drafts_on = engine.vllm_config.speculative_config is not None
        extension = engine.vllm_config.parallel_config.worker_extension_cls
        vllms_tracker = extension != WORKER_EXTENSION or "budget" not in config.repairs
        mixes_up_rows = drafts_on and vllms_tracker and installed.vllm().runner == 1
        self._drops_spent_budgets = "budget" in config.repairs and mixes_up_rows
        self._vllm_tracks = vllms_tracker

    def __call__(self, prompt: Any, sampling_params: Any, request_id: str, **options: Any) -> Results:
        params = copy(sampling_params)
        if "budget" in self._repairs and params.thinking_token_budget is None:
            params.thinking_token_budget = OUT_OF_REACH
        exchange = current_exchange.get()
        if exchange is None or exchange.template_kwargs is None or not is_chat_turn(prompt, params):
            if params.structured_outputs is not None and not self._leaves_a_thought_open(prompt):
                options["reasoning_ended"] = True  # vLLM would wait for a closing tag before the grammar binds
            return self._generate(prompt, params, request_id, **options)
        return self._chat(exchange, prompt, params, request_id, options)

    def _leaves_a_thought_open(self, prompt: Any) -> bool:
        return self._tags.last_tag(prompt.get("prompt_token_ids") or [])[0] == self._tags.start

    def _generate(self, prompt: Any, params: Any, request_id: str, **options: Any) -> Results:
        budget = params.thinking_token_budget
        if self._drops_spent_budgets and budget != OUT_OF_REACH:
            # In a step without drafts, vLLM's own tracker would close the first row's thought instead of this one.
            spent = open_thought_length(prompt.get("prompt_token_ids") or [], self._tags.start, self._tags.end)
            if spent is not None and spent >= budget:
                params.thinking_token_budget = OUT_OF_REACH
        return self._engines_generate(prompt, params, request_id, **options)  # type: ignore[no-any-return]

    def _chat(
        self, exchange: Exchange, prompt: Prompt, params: Any, request_id: str, options: dict[str, Any]
    ) -> Results:
        tags = self._tags
        tokens = prompt["prompt_token_ids"]
        tag, following = tags.last_tag(tokens)
        calls = Calls.NONE if self._calls is Calls.QWEN and exchange.offer is None else self._calls
        exchange.call_begun = tags.call in tokens[-2:]
        if tag is None:
            answer_begun = bool(exchange.template_kwarg("continue_final_message"))
            thinking = exchange.parser_expects_thought and not answer_begun
        else:
            in_call = tag == tags.start and self._begins_a_call(tokens[len(tokens) - following :], calls)
            answer_begun = in_call or (tag == tags.end and following > len(tags.blank_line))
            thinking = tag == tags.start and not in_call
            if in_call and params.thinking_token_budget is not None:
                params.thinking_token_budget = OUT_OF_REACH
        binds_at, closed_here = None, False
        if thinking and "budget" in self._repairs:
            params.thinking_token_budget = self._budget(exchange, params)
            binds_at = max(0, params.thinking_token_budget - following)
            if closed_here := tag is not None and self._should_close_in_prompt(prompt, params, following):
                prompt, thinking, binds_at = extended(prompt, tags.closing), False, None
                params.max_tokens = min(params.max_tokens, self._room_after(prompt))
                params.min_tokens = min(params.min_tokens, params.max_tokens)
                count("budget")

        if not thinking and "budget" in self._repairs:
            params.thinking_token_budget = OUT_OF_REACH  # or an answer that names `<think>` would get a closing tag
        if not self._vllm_tracks:
            params.extra_args = (params.extra_args or {}) | {CALLS_ARGUMENT: calls.value}

        lead = ""
        if thinking != exchange.parser_expects_thought and (closed_here or "thinking_off" in self._repairs):
            lead = self._correct_parser(exchange, thinking, shared="reasoning_parser_kwargs" not in options)
            if not closed_here:
                count("thinking_off")
        if "budget" in self._repairs or "rescue" in self._repairs:
            # With include_reasoning off, vLLM would hold the thought to the grammar and then hide it.
            options["reasoning_ended"] = not thinking

        whole = params.output_kind is RequestOutputKind.FINAL_ONLY
        stops: list[str] = []
        if thinking and params.stop and "stop_strings" in self._repairs:
            stops, params.stop, params.output_text_buffer_length = params.stop, [], 0
            params.output_kind = RequestOutputKind.DELTA
        generate: Callable[..., Results] = partial(self._generate, request_id=request_id, **options)
        if thinking and params.structured_outputs is not None and "budget" in self._repairs:
            generate = QuotedTags(generate, self._engine, tags, calls)
        may_misplace_tag = self._vllm_tracks or params.structured_outputs is not None
        if may_misplace_tag and params.thinking_token_budget not in (None, OUT_OF_REACH):
            generate = WholeCalls(generate, self._engine, tags, calls, self._vllm_tracks)
        turn = Turn(
            generate=generate,
            engine=self._engine,
            tags=tags,
            prompt=prompt,
            thinking=thinking,
            calls=calls,
            stops=stops,
            rescue="rescue" in self._repairs and not answer_begun,
            budget_binds_at=binds_at,
        )
        results = Choice(turn, params).results() if params.n == 1 else several_choices(turn, params)
        return joined(results, lead) if whole else results

    def _begins_a_call(self, prefilled: list[int], calls: Calls) -> bool:
        if self._tags.call not in prefilled:
            return False
        thought = self._tags.read_thought(prefilled, calls, self._engine.renderer.tokenizer)
        return thought.called or thought.may_be_calling

    def _budget(self, exchange: Exchange, params: Any) -> int:
        asked = exchange.asked_budget
        if asked is None and params.thinking_token_budget != OUT_OF_REACH:
            asked = params.thinking_token_budget  # a spelling that only vLLM knows
        effort = exchange.template_kwarg("reasoning_effort")
        # vLLM has already cut max_tokens down to what is left of the context.
        return choose_budget(asked, default_budget(exchange.budgets, effort), params.max_tokens)

    def _should_close_in_prompt(self, prompt: Prompt, params: Any, spent: int) -> bool:
        """Whether there is no budget or no max_tokens left to think with, and room for an answer after closing."""
        budget, closing = params.thinking_token_budget, len(self._tags.closing)
        if budget == OUT_OF_REACH or self._room_after(prompt) <= closing:
            return False
        return bool(budget <= spent or params.max_tokens <= closing)

    def _room_after(self, prompt: Prompt) -> int:
        return int(self._engine.model_config.max_model_len) - len(prompt["prompt_token_ids"])

    def _correct_parser(self, exchange: Exchange, thinking: bool, *, shared: bool) -> str:
        """Make the parser agree with the prompt. Returns text to put in front of the output for that."""
        if not shared:
            exchange.tell_parsers(thinking=thinking)
            return ""
        # The batch route has one parser for all its conversations, so only the output can tell it.
        return "" if thinking else self._tags.end_text


def is_chat_turn(prompt: Any, params: Any) -> bool:
    """False for the single steps of a beam search, and for a prompt of embeddings."""
    return params.output_kind is not RequestOutputKind.CUMULATIVE and prompt["type"] in ("token", "multimodal")
