"""Attaches the guard to a vLLM app, after checking each internal that it leans on."""

import inspect
from argparse import Namespace
from typing import Any

from starlette.middleware.cors import CORSMiddleware
from vllm import SamplingParams
from vllm.multimodal.cache import BaseMultiModalProcessorCache
from vllm.outputs import RequestOutput
from vllm.parser import ParserManager
from vllm.tokenizers import cached_tokenizer_from_config
from vllm.v1.engine.async_llm import AsyncLLM

from host.contract.versions import LOSSLESS

from . import backports, installed
from .admitting.caches import divide_prefix_cache, ignore_media_uuids
from .admitting.media import follow_image_limit, restrict_formats, restrict_media
from .calls.incomplete import report_incomplete
from .calls.marks import TOOL_CALL
from .calls.parser import guarded, is_qwens, keep_calls_together
from .calls.prose import Calls
from .config import CannotGuardError, Config, expect, load_config
from .exchange import reporting
from .thinking.beams import without_thought
from .thinking.generate import WORKER_EXTENSION, GuardedGenerate
from .thinking.prompts import ThinkTags

# Each chat API's handler in app.state, and its attribute that holds the parser class.
HANDLERS = {
    "openai_serving_chat": "parser_cls",
    "openai_serving_chat_batch": "parser_cls",
    "anthropic_serving_messages": "parser_cls",
    "openai_serving_responses": "parser",
}
SAMPLING_FIELDS = (
    "thinking_token_budget max_tokens min_tokens n seed stop include_stop_str_in_output output_kind "
    "output_text_buffer_length prompt_logprobs skip_reading_prefix_cache structured_outputs skip_special_tokens"
)


async def attach(app: Any, config: Config) -> None:
    engine = app.state.engine_client
    expect(any(layer.cls is CORSMiddleware for layer in app.user_middleware), "nothing answers CORS preflights")
    check_drafts(engine.vllm_config)
    restrict_media(engine, config.media_domains)
    restrict_formats()
    follow_image_limit(engine.model_config, config)
    ignore_media_uuids(engine.renderer)
    if not config.share_prefix_cache:
        divide_prefix_cache(engine)
    calls = Calls.ANY_TAG
    if getattr(app.state, "openai_serving_chat", None):  # a model that only embeds has no chat API
        if is_qwens(app.state.openai_serving_chat.parser_cls, engine.renderer.tokenizer):
            calls = Calls.QWEN
            replace_parsers(app.state)
        report_incomplete(app.state.openai_serving_responses)
        backports.attach(app.state)
    if not repairs_apply(engine.vllm_config, config):
        return
    check_engine(type(engine))
    expect(hasattr(engine.renderer, "mm_processor_cache"), "its renderer has no image cache")
    check_runner(engine.vllm_config, config)
    if engine.vllm_config.parallel_config.worker_extension_cls == WORKER_EXTENSION:
        await engine.collective_rpc("keep_token_masks_apart")
    tags = think_tags(engine.vllm_config, engine.renderer.tokenizer, app.state.openai_serving_chat.parser_cls)
    for name, attribute in HANDLERS.items():
        handler = getattr(app.state, name)
        expect(handler.engine_client is engine, f"{name} has an engine client of its own")
        check_parser(getattr(handler, attribute), engine.renderer.tokenizer, tags, config)
        setattr(handler, attribute, reporting(getattr(handler, attribute)))
    if "budget" in config.repairs:
        chat = app.state.openai_serving_chat
        expect({"prompt", "params"} <= inspect.signature(chat.beam_search).parameters.keys(), "beam search has changed")
        chat.beam_search = without_thought(chat.beam_search, tags, engine.model_config.max_model_len)
        if engine.vllm_config.parallel_config.worker_extension_cls == WORKER_EXTENSION:
            await engine.collective_rpc("track_budgets_sparingly", args=(tags.call, calls.value))
    engine.generate = GuardedGenerate(engine, config, tags, calls)


def replace_parsers(state: Any) -> None:
    engine, chat = state.engine_client, state.openai_serving_chat
    tokenizer, vllms_own = engine.renderer.tokenizer, chat.parser_cls
    tags = think_tags(engine.vllm_config, tokenizer, vllms_own) if vllms_own.reasoning_parser_cls else None
    chat.online_renderer.parser = ours = guarded(vllms_own, tokenizer, tags)
    for name, attribute in HANDLERS.items():
        handler = getattr(state, name)
        expect(handler.online_renderer is chat.online_renderer, f"{name} has a renderer of its own")
        setattr(handler, attribute, ours)
    keep_calls_together()


def check_model(vllm_config: Any, args: Namespace) -> None:
    """Those checks of `attach` that need no running engine, for the dry run."""
    config = load_config()
    check_drafts(vllm_config)
    if not repairs_apply(vllm_config, config):
        return
    check_runner(vllm_config, config)
    tokenizer = cached_tokenizer_from_config(vllm_config.model_config)
    parser_class = ParserManager.get_parser(
        tool_parser_name=args.tool_call_parser,
        reasoning_parser_name=vllm_config.structured_outputs_config.reasoning_parser,
        enable_auto_tools=args.enable_auto_tool_choice,
        model_name=args.model,
    )
    check_parser(parser_class, tokenizer, think_tags(vllm_config, tokenizer, parser_class), config)


def repairs_apply(vllm_config: Any, config: Config) -> bool:
    return bool(config.repairs and vllm_config.structured_outputs_config.reasoning_parser)


def check_runner(vllm_config: Any, config: Config) -> None:
    if "budget" in config.repairs and installed.vllm().runner == 1 and vllm_config.use_v2_model_runner:
        raise CannotGuardError("the V2 model runner does not enforce thinking budgets; set VLLM_USE_V2_MODEL_RUNNER=0")


def check_drafts(vllm_config: Any) -> None:
    drafts = vllm_config.speculative_config
    if drafts and (method := drafts.rejection_sample_method) not in LOSSLESS:
        raise CannotGuardError(f"the rejection_sample_method {method} lets drafts change the answers; leave it out")


def check_engine(engine_class: Any = AsyncLLM) -> None:
    parameters = inspect.signature(engine_class.generate).parameters
    _, *positional = [name for name, parameter in parameters.items() if parameter.kind is not parameter.KEYWORD_ONLY]
    expect(positional == ["prompt", "sampling_params", "request_id"], f"generate() takes {', '.join(positional)}")
    for name in ("reasoning_ended", "reasoning_parser_kwargs"):
        expect(name in parameters, f"generate() has no {name}")
    for name in SAMPLING_FIELDS.split():
        expect(hasattr(SamplingParams, name), f"SamplingParams has no {name}")
    expect("aggregate" in inspect.signature(RequestOutput.add).parameters, "outputs cannot be joined")
    for name in ("is_cached", "touch_sender_cache_item"):
        expect(hasattr(BaseMultiModalProcessorCache, name), f"its image cache has no {name}")


def think_tags(vllm_config: Any, tokenizer: Any, parser_class: Any) -> ThinkTags:
    reasoning = vllm_config.reasoning_config
    start, end = reasoning.reasoning_start_token_ids or [], reasoning.reasoning_end_token_ids or []
    if len(start) != 1 or len(end) != 1:
        raise CannotGuardError(
            "the model's think tags are not one token each; serve a model that does not think with no reasoning "
            "parser, and leave the tags in --reasoning-config bare"
        )
    thought, _ = parser_class(tokenizer, None).extract_reasoning(f"a{TOOL_CALL}b", None)
    vocabulary = tokenizer.get_vocab() if thought == "a" else {}
    return ThinkTags(
        start=start[0],
        end=end[0],
        end_text=tokenizer.decode(end),
        end_of_turn=tokenizer.eos_token_id,
        blank_line=tokenizer.encode("\n\n", add_special_tokens=False),
        call=vocabulary.get(TOOL_CALL),
    )


def check_parser(parser_class: Any, tokenizer: Any, tags: ThinkTags, config: Config) -> None:
    def split(text: str, *, thinking: bool) -> tuple[str | None, str | None]:
        parser = parser_class(tokenizer, None, chat_template_kwargs={"enable_thinking": thinking})
        return tuple(parser.extract_reasoning(text, None))

    expect(split(f"a{tags.end_text}b", thinking=True) == ("a", "b"), "its reasoning parser does not split at the tag")
    if "thinking_off" in config.repairs and split("b", thinking=False) != (None, "b"):
        raise CannotGuardError(
            "the reasoning parser does not follow enable_thinking; use qwen3, or turn the thinking_off repair off"
        )
