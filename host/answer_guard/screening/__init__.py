"""Checks each prompt on its way to the engine, whichever API made it. The engine dies of what it cannot run."""

from collections import defaultdict
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager
from typing import Any

from msgspec import convert
from msgspec.structs import replace
from vllm.exceptions import VLLMValidationError
from vllm.v1.engine import EngineCoreRequest
from vllm.v1.serial_utils import MsgpackDecoder, MsgpackEncoder

from ..calls.marks import TOOL_CALL
from ..exchange import Exchange, current_exchange
from ..installed import home_of
from ..replying.causes import in_words
from ..replying.outlet import current_outlet
from ..replying.refusals import RefusedError, bad_request
from ..schemas.promises import promises
from ..schemas.tags import with_call_token
from ..thinking.budget import OUT_OF_REACH
from .examiner import Examiner
from .grammars import Grammar, grammar_of, replace_grammar
from .sampling import check_request, check_sizes

Results = AsyncGenerator[Any, None]

DEAD_END = (
    "No output satisfies both the schema or grammar and the other options, such as min_tokens, ignore_eos, "
    "bad_words and allowed_token_ids."
)


async def screen_prompts(engine: Any) -> None:
    examiner = None
    if engine.vllm_config.structured_outputs_config.backend in ("auto", "xgrammar"):
        examiner = await Examiner.started()
        # The examiner replaces vLLM's own checks, which run native code on the event loop and can segfault it.
        engine.input_processor.structured_outputs_config = None
        home_of("validate_structural_tag_payload").validate_structural_tag_payload = lambda payload, parameter: None
    engine.generate = ScreenedGenerate(engine, await engine.get_supported_tasks(), examiner)


class ScreenedGenerate:
    def __init__(self, engine: Any, tasks: tuple[str, ...], examiner: Examiner | None) -> None:
        self._generate = engine.generate
        self._engine = engine
        self._tasks = tasks
        self._examiner = examiner
        self._encoder, self._decoder = MsgpackEncoder(), MsgpackDecoder(EngineCoreRequest)

    def __call__(self, prompt: Any, sampling_params: Any, request_id: str, **options: Any) -> Results:
        outlet = current_outlet.get()
        if outlet is None:  # a websocket's stream of audio
            return self._generate(prompt, sampling_params, request_id, **options)  # type: ignore[no-any-return]
        outlet.expect_prompt()
        if budget := sampling_params.thinking_token_budget:
            sampling_params.thinking_token_budget = min(budget, OUT_OF_REACH)  # the same to the engine, and it fits
        with refusing():
            check_sizes(sampling_params, request_id, prompt.get("cache_salt"))
            grammar = grammar_of(sampling_params) if self._examiner else None
            self._check(prompt, sampling_params, request_id, options)
        results: Results = self._generate(prompt, sampling_params, request_id, **options)
        if grammar:
            return self._once_examined(grammar, sampling_params, results)
        outlet.accept_prompt()
        return results

    def _check(self, prompt: Any, params: Any, request_id: str, options: dict[str, Any]) -> None:
        """Builds what the engine would get. vLLM makes its own checks only once a stream has begun."""
        routing = {name: options.get(name) for name in ("lora_request", "data_parallel_rank")}
        request = self._engine.input_processor.process_inputs(
            request_id, prompt, params, self._tasks, priority=options.get("priority", 0), **routing
        )
        # A request that the engine cannot decode ends the thread that reads all requests.
        kwargs = options.get("reasoning_parser_kwargs")
        plain = replace(request, mm_features=None, prompt_embeds=None, reasoning_parser_kwargs=kwargs)
        # Versions of vLLM pack the prompt in different ways, and each needs whole numbers.
        tokens, plain.prompt_token_ids = convert(request.prompt_token_ids or [], list[int]), None
        decoded = self._decoder.decode(self._encoder.encode(plain))
        check_request(replace(decoded, prompt_token_ids=tokens), self._engine.vllm_config)

    async def _once_examined(self, grammar: Grammar, params: Any, results: Results) -> Results:
        """The engine gets the request only when its first result is awaited, so its grammar can still change."""
        outlet, exchange = current_outlet.get(), current_exchange.get()
        assert self._examiner and outlet and exchange
        async with aclosing(results):
            with refusing():
                problem, bounded = await self._examiner.verdict_on((grammar.kind, grammar.text), exchange.caller)
                if problem:
                    raise bad_request(f"The grammar engine (xgrammar) cannot take this {grammar.noun}: {problem}")
            if exchange.offer:
                bounded = with_call_token(bounded, self._engine.renderer.tokenizer.convert_tokens_to_ids(TOOL_CALL))
            is_compact = self._engine.vllm_config.structured_outputs_config.disable_any_whitespace
            if bounded and not (is_compact and grammar.kind != "STRUCTURAL_TAG"):
                replace_grammar(params.structured_outputs, bounded)
            outlet.accept_prompt()
            written: defaultdict[int, list[int]] = defaultdict(list)
            async for result in results:
                for output in result.outputs:
                    written[output.index] += output.token_ids
                    if output.finish_reason:
                        with refusing():
                            await self._check_ending(output, written[output.index], grammar, exchange)
                yield result

    async def _check_ending(self, output: Any, tokens: list[int], grammar: Grammar, exchange: Exchange) -> None:
        assert self._examiner
        if output.finish_reason == "error":
            raise bad_request(DEAD_END)
        if output.finish_reason != "stop" or isinstance(output.stop_reason, str):
            return  # the response says that it was cut
        decode = self._engine.renderer.tokenizer.decode
        thought_end = decode(getattr(self._engine.vllm_config.reasoning_config, "reasoning_end_token_ids", None) or [])
        for promise in promises(exchange, grammar.schema, decode(tokens, skip_special_tokens=True), thought_end):
            await self._examiner.check(promise, exchange.caller)


@contextmanager
def refusing() -> Iterator[None]:
    """Tells the outlet why the request is refused, and vLLM in a way that it expects."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        refusal = error if isinstance(error, RefusedError) else bad_request(in_words(error))
        if outlet := current_outlet.get():
            outlet.refuse(refusal)
        raise VLLMValidationError("The answer guard refused this request.") from None  # vLLM logs it, so no details
