"""Tries whether a drafter fits its model. vLLM finds most misfits only as it starts, or when it first drafts."""

import json
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from vllm.model_executor.models.registry import ModelRegistry

from .refusals import refuse, require, step

IN_BLOCKS = ("dflash", "dspark")  # these draft a block of tokens at once, and name their architectures so
REMEDY = "Set spark_draft_model to a drafter that was trained for this model, with its spark_speculative_method."


def folder_of(args: Namespace) -> Path | None:
    path = (args.speculative_config or {}).get("model")
    return Path(path) if path else None


def try_kind(folder: Path, method: str) -> None:
    """Before vLLM reads it, as vLLM renames an architecture to suit the method."""
    with step("The drafter's config.json names no architecture", "Change spark_draft_model."):
        config = json.loads((folder / "config.json").read_bytes())
        name = config["architectures"][0]
    is_of_another_kind = any((kind in name.lower()) != (method == kind) for kind in IN_BLOCKS)
    if is_of_another_kind or ("eagle" in name.lower() and method in ("draft_model", "mtp")):
        refuse(f"The drafter is a {name}, which cannot draft by the method {method}.", REMEDY)
    if method in IN_BLOCKS:
        with step("This vLLM does not know the drafter's architecture", "Set spark_vllm_version to a later one."):
            require(name in ModelRegistry.get_supported_archs(), name)


def try_fit(config: Any) -> None:
    drafts = config.speculative_config
    if not drafts or drafts.method not in (*IN_BLOCKS, "eagle3", "mtp") or not is_separate(config):
        return  # it reads no hidden states, or came with the model
    if misfits := list(_misfits(drafts.draft_model_config, config.model_config)):
        refuse(f"The drafter does not fit the model: {'; '.join(misfits)}.", REMEDY)


def is_separate(config: Any) -> bool:
    return bool(config.speculative_config.model != config.model_config.model)


def _misfits(own: Any, model: Any) -> Iterator[str]:
    drafter, width, layers = own.hf_config, model.get_hidden_size(), model.get_total_num_hidden_layers()
    stated = getattr(drafter, "target_hidden_size", None) or getattr(drafter, "backbone_hidden_size", None)
    if (reads := stated or own.get_hidden_size()) != width:
        yield f"it reads hidden states of size {reads}, and the model's are {width}"
    if (trained_on := getattr(drafter, "num_target_layers", None) or layers) != layers:
        yield f"it was trained on a model of {trained_on} layers, and this one has {layers}"
    tapped = (getattr(drafter, "dflash_config", None) or {}).get("target_layer_ids") or [0]
    if max(tapped) >= layers:
        yield f"it reads layer {max(tapped)}, and the model's last is {layers - 1}"
    if own.get_vocab_size() > model.get_vocab_size():
        yield f"its vocabulary has {own.get_vocab_size()} tokens, and the model's only {model.get_vocab_size()}"
