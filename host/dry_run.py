"""Tries a release's command line, template and weights with the runtime's own vLLM, without taking the GPU.

Run in the release's folder as `python -m dry_run VLLM_SERVE_ARGUMENTS...`.
"""

import importlib
import json
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

import torch
from safetensors import safe_open
from transformers.utils.chat_template_utils import render_jinja_template
from vllm.entrypoints.openai.cli_args import make_arg_parser, validate_parsed_serve_args
from vllm.model_executor.models.registry import ModelRegistry
from vllm.reasoning import ReasoningParserManager
from vllm.tool_parsers import ToolParserManager
from vllm.utils.argparse_utils import FlexibleArgumentParser

QUESTION = "Is this text in the prompt?"


class RaisingParser(FlexibleArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(message)


@contextmanager
def step(fault: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        sys.exit(f"sparkwright: {fault}: {' '.join(str(error).split())[:200]}\nsparkwright: {remedy}")


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)


def parse(arguments: list[str]) -> Namespace:
    with step("vLLM rejects the command line", "Correct spark_extra_args, or the setting behind that flag."):
        args: Namespace = make_arg_parser(RaisingParser()).parse_args(arguments)
        validate_parsed_serve_args(args)
    with step("vLLM has no such parser", "Correct spark_reasoning_parser or spark_tool_parser."):
        if args.reasoning_parser and not args.reasoning_parser_plugin:
            require(args.reasoning_parser in ReasoningParserManager.list_registered(), args.reasoning_parser)
        if args.tool_call_parser and not args.tool_parser_plugin:
            require(args.tool_call_parser in ToolParserManager.list_registered(), args.tool_call_parser)
    return args


def try_template(args: Namespace) -> None:
    with step("The chat template does not render", "Correct spark_template or spark_template_kwargs."):
        prompts, _ = render_jinja_template(
            [[{"role": "user", "content": QUESTION}]],
            chat_template=Path(args.chat_template).read_text("utf-8"),
            **{"add_generation_prompt": True, "bos_token": "", "eos_token": "", **args.default_chat_template_kwargs},
        )
        require(QUESTION in prompts[0], "the user's message is missing from the prompt")


def try_checkpoint(folder: Path, args: Namespace) -> None:
    remedy = "Let the user sparkwright read it and every folder above it, or move it to /srv. It cannot be in /tmp."
    with step("The service cannot read the checkpoint", remedy):
        for path in [folder / "config.json", *folder.glob("*.safetensors")]:
            path.open("rb").close()
    for path in folder.glob("*.safetensors"):
        with step(f"{path.name} is damaged", "Copy that file again."):
            safe_open(path, "pt")
    for index in folder.glob("*.safetensors.index.json"):
        with step("Weights are missing", "Copy the whole checkpoint."):
            for name in set(json.loads(index.read_bytes())["weight_map"].values()):
                require((folder / name).exists(), name)
    with step("This vLLM does not know the architecture", "Change spark_model or spark_vllm_version."):
        names = json.loads((folder / "config.json").read_bytes())["architectures"]
        require(args.trust_remote_code or set(names) & set(ModelRegistry.get_supported_archs()), str(names))


def main() -> None:
    with step("The runtime's torch is not built for CUDA 13", "Choose another spark_vllm_version."):
        require(str(torch.version.cuda).startswith("13."), torch.__version__)
    args = parse(sys.argv[1:])
    for middleware in args.middleware:
        with step(f"{middleware} does not load under this vLLM", "Choose another spark_vllm_version."):
            module, _, name = middleware.rpartition(".")
            getattr(importlib.import_module(module), name)
    try_template(args)
    try_checkpoint(Path(args.model_tag), args)


if __name__ == "__main__":
    main()
