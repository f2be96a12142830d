"""Has vLLM read the command line and build its engine's configuration, and the guard make its checks."""

import importlib
from argparse import Namespace
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path
from typing import Any, NoReturn

import torch
from vllm.engine.arg_utils import AsyncEngineArgs
from vllm.model_executor.models import registry
from vllm.reasoning import ReasoningParserManager
from vllm.tool_parsers import ToolParserManager
from vllm.usage.usage_lib import UsageContext
from vllm.utils.argparse_utils import FlexibleArgumentParser

from . import installed, template
from .files import tensor_names
from .refusals import one_line, refuse, require, step

ANOTHER_VLLM = "Choose another spark_vllm_version."
# Without these, any model that vLLM knows should start.
PLAINEST = {"max_model_len": None, "speculative_config": None, "reasoning_parser": ""}
FAULTS = {
    "speculative_config": (
        "This model cannot draft in that way",
        "Set spark_speculative_tokens to 0, or correct spark_speculative_options or spark_speculative_method. "
        "The method ngram needs no MTP head or drafter.",
    ),
    "reasoning_parser": (
        "The guard cannot follow this model's thinking",
        "If the model does not think, set spark_reasoning_parser to none and take budget out of spark_gate.",
    ),
}


class RaisingParser(FlexibleArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(message)


def parse(arguments: list[str]) -> Namespace:
    with step("The runtime's torch is not built for CUDA 13", ANOTHER_VLLM):
        require(str(torch.version.cuda).startswith("13."), torch.__version__)
    with step("The dry run does not fit this vLLM", ANOTHER_VLLM):
        command_line = installed.home_of("make_arg_parser")
    with step("vLLM rejects the command line", "Correct spark_extra_args, or the setting behind that flag."):
        args: Namespace = command_line.make_arg_parser(RaisingParser()).parse_args(arguments)
        command_line.validate_parsed_serve_args(args)
    args.model = args.model_tag
    with step("vLLM has no such parser", "Correct spark_reasoning_parser or spark_tool_parser."):
        if args.reasoning_parser_plugin:
            ReasoningParserManager.import_reasoning_parser(args.reasoning_parser_plugin)
        if args.tool_parser_plugin:
            ToolParserManager.import_tool_parser(args.tool_parser_plugin)
        for name, manager in (
            (args.reasoning_parser, ReasoningParserManager),
            (args.tool_call_parser, ToolParserManager),
        ):
            require(not name or name in manager.list_registered(), name)
    for middleware in args.middleware:
        with step(f"{middleware} does not load under this vLLM", ANOTHER_VLLM):
            module, _, name = middleware.rpartition(".")
            getattr(importlib.import_module(module), name)
    with step("The answer guard does not fit this vLLM", ANOTHER_VLLM):
        importlib.import_module("answer_guard.startup").check_engine()
    return args


def build(args: Namespace) -> Any:
    """vLLM's configuration. If it cannot be built, the refusal names each setting at fault."""
    registry._run_in_subprocess = lambda inspect: inspect()  # it spares vLLM's process the GPU, which ours cannot see
    try:
        config = _configure(args)
    except Exception as error:
        unexplained = [f"vLLM refuses these settings: {one_line(error)}", "Correct spark_extra_args or spark_model."]
        refuse(*(list(_faults(args)) or unexplained))
    if faults := list(template.faults(args, config.model_config)):
        refuse(*faults)
    return config


def _configure(args: Namespace, **changes: object) -> Any:
    args = Namespace(**deepcopy(vars(args)) | changes)  # vLLM edits what it is given
    config = AsyncEngineArgs.from_cli_args(args).create_engine_config(UsageContext.OPENAI_API_SERVER)
    _require_mtp_weights(config)
    importlib.import_module("answer_guard.startup").check_model(config, args)
    return config


def _faults(args: Namespace) -> Iterator[str]:
    """Starts from the plainest settings, and asks vLLM about one of ours at a time."""
    with step("vLLM refuses this model or its flags", "Correct spark_extra_args or spark_model."):
        model_config = _configure(args, **PLAINEST).model_config
    yield from template.faults(args, model_config)
    longest = model_config.max_model_len
    if args.max_model_len and args.max_model_len > longest:
        yield (
            f"A context of {args.max_model_len} tokens is longer than this model's. "
            f"Set spark_max_model_len to {longest} or less."
        )
    for name, (fault, remedy) in FAULTS.items():
        try:
            _configure(args, **PLAINEST | {name: deepcopy(getattr(args, name))})
        except Exception as error:
            yield f"{fault} ({one_line(error)}). {remedy}"


def _require_mtp_weights(config: Any) -> None:
    drafts = config.speculative_config
    if not drafts or drafts.method != "mtp":
        return
    head = drafts.draft_model_config
    require("mtp" in head.architecture.lower(), f"a {head.architecture} has no MTP head")
    if head.hf_config.model_type.startswith("qwen"):  # many quantised ones leave out the head that they declare
        names = tensor_names(Path(head.model))
        require(any("mtp." in name for name in names), "its files hold no weights for an MTP head")
