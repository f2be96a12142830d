"""Checks each prompt on its way to the engine, whichever API made it. The engine dies of what it cannot run."""

from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager
from typing import Any

from msgspec import convert
from msgspec.structs import replace
from vllm.exceptions import VLLMValidationError
from vllm.v1.engine import EngineCoreRequest
from vllm.v1.serial_utils import MsgpackDecoder, MsgpackEncoder

from ..budget import OUT_OF_REACH
from ..exchange import current_exchange
from ..installed import home_of
from ..outlet import current_outlet
from ..refusals import RefusedError, bad_request
from .grammars import Grammar, grammar_of
from .sampling import check_request, check_sizes
from .trials import Trials

Results = AsyncGenerator[Any, None]

DEAD_END = (
    "No output satisfies both the schema or grammar and the other options, such as min_tokens, ignore_eos, "
    "bad_words and allowed_token_ids."
)


async def screen_prompts(engine: Any) -> None:
    trials = None
    if engine.vllm_config.structured_outputs_config.backend in ("auto", "xgrammar"):
        trials = await Trials.started()
        # The trials replace vLLM's own checks, which run native code on the event loop and can segfault it.
        engine.input_processor.structured_outputs_config = None
        home_of("validate_structural_tag_payload").validate_structural_tag_payload = lambda payload, parameter: None
    engine.generate = ScreenedGenerate(engine, await engine.get_supported_tasks(), trials)


class ScreenedGenerate:
    def __init__(self, engine: Any, tasks: tuple[str, ...], trials: Trials | None) -> None:
        self._generate = engine.generate
        self._engine = engine
        self._tasks = tasks
        self._trials = trials
        self._encoder, self._decoder = MsgpackEncoder(), MsgpackDecoder(EngineCoreRequest)

    def __call__(self, prompt: Any, sampling_params: Any, request_id: str, **options: Any) -> Results:
        outlet = current_outlet.get()
        if outlet is None:  # a websocket's stream of audio
            return self._generate(prompt, sampling_params, request_id, **options)  # type: ignore[no-any-return]
        outlet.expect_prompt()
        if budget := sampling_params.thinking_token_budget:
            sampling_params.thinking_token_budget = min(budget, OUT_OF_REACH)  # the same to the engine, and it fits
        with _refusing():
            check_sizes(sampling_params, request_id, prompt.get("cache_salt"))
            grammar = grammar_of(sampling_params) if self._trials else None
            self._check(prompt, sampling_params, request_id, options)
        results: Results = self._generate(prompt, sampling_params, request_id, **options)
        if grammar:
            return self._after_trial(grammar, results)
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

    async def _after_trial(self, grammar: Grammar, results: Results) -> Results:
        outlet, exchange = current_outlet.get(), current_exchange.get()
        assert self._trials and outlet and exchange
        async with aclosing(results):
            with _refusing():
                if problem := await self._trials.problem_with(grammar, exchange.caller):
                    raise bad_request(f"The grammar engine (xgrammar) cannot take this {grammar.noun}: {problem}")
            outlet.accept_prompt()
            async for result in results:
                if any(output.finish_reason == "error" for output in result.outputs):
                    with _refusing():
                        raise bad_request(DEAD_END)
                yield result


@contextmanager
def _refusing() -> Iterator[None]:
    """Tells the outlet why the request is refused, and vLLM in a way that it expects."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        refusal = error if isinstance(error, RefusedError) else bad_request(str(error) or type(error).__name__)
        if outlet := current_outlet.get():
            outlet.refuse(refusal)
        raise VLLMValidationError("The answer guard refused this request.") from None  # vLLM logs it, so no details
