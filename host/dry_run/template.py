"""Tries the chat template: that there is one, that it renders, and that it is one for this model."""

import re
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from transformers.utils.chat_template_utils import render_jinja_template
from vllm.renderers.hf import resolve_chat_template
from vllm.tokenizers.registry import cached_tokenizer_from_config, tokenizer_args_from_config

from .refusals import require, step

QUESTION = "Is this text in the prompt?"
# How the families spell control tokens; DeepSeek's bars are the wide ones. Any other <tag> may well be plain text.
SPECIAL_TAG = re.compile(r"<[|\uff5c][^\s<>]+>|<\w+\|>|</?think>|<\w+_of_\w+>|\[/?INST\]")


def try_file(args: Namespace) -> None:
    if args.chat_template:
        with step("The chat template does not render", "Correct spark_template or spark_template_kwargs."):
            require(QUESTION in _prompt(args), "the user's message is missing from the prompt")


def faults(args: Namespace, model_config: Any) -> Iterator[str]:
    if tokenizer_args_from_config(model_config)[0] != "hf":
        return  # such tokenizers, Mistral's for one, write prompts without a template
    with step("The checkpoint's tokenizer does not load", "Copy the whole checkpoint, or change spark_model."):
        tokenizer = cached_tokenizer_from_config(model_config)
        own_template = resolve_chat_template(tokenizer, None, None, model_config=model_config)
    if not args.chat_template:
        if not own_template and args.runner != "pooling":
            yield (
                "The checkpoint has no chat template, so it may be no chat model. "
                "Set spark_model to its chat or instruct version, or spark_template to a file."
            )
        return
    # Some models were trained on tags that are plain text, and their own template shows which.
    as_text = f"{own_template} {args.default_chat_template_kwargs}"
    tags, vocabulary = dict.fromkeys(SPECIAL_TAG.findall(_prompt(args))), tokenizer.get_vocab()
    if lacking := [tag for tag in tags if tag not in as_text and tag not in vocabulary]:
        yield (
            f"The chat template is another model's: it writes {', '.join(lacking)}, which this tokenizer lacks. "
            "Set spark_recipe to plain, or spark_template to checkpoint or to a file for this model."
        )


def _prompt(args: Namespace) -> str:
    kwargs = {"add_generation_prompt": True, "bos_token": "", "eos_token": ""}
    roles = ("query", "document") if args.convert == "classify" else ("user",)  # a reranker's template gets a pair
    prompts, _ = render_jinja_template(
        [[{"role": role, "content": QUESTION} for role in roles]],
        chat_template=Path(args.chat_template).read_text("utf-8"),
        **kwargs | (args.default_chat_template_kwargs or {}),
    )
    return str(prompts[0])
