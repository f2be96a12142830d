"""Tries whether a drafter fits its model. vLLM finds most misfits only as it starts, or when it first drafts."""

import json
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from vllm.model_executor.models.registry import ModelRegistry

from .refusals import refuse, require, step

REMEDY = "Set spark_draft_model to a drafter that was trained for this model, with its spark_speculative_method."


def folder_of(args: Namespace) -> Path | None:
    path = (args.speculative_config or {}).get("model")
    return Path(path) if path else None


def try_kind(folder: Path, method: str) -> None:
    """Before vLLM reads it, as vLLM renames an architecture to suit the method."""
    with step("The drafter's config.json names no architecture", "Change spark_draft_model."):
        config = json.loads((folder / "config.json").read_bytes())
        name = config["architectures"][0]
    is_dflash = "dflash" in name.lower()
    if is_dflash != (method == "dflash") or (method == "draft_model" and "eagle" in name.lower()):
        refuse(f"The drafter is a {name}, which cannot draft by the method {method}.", REMEDY)
    if is_dflash:
        with step("This vLLM does not know the drafter's architecture", "Set spark_vllm_version to a later one."):
            require(name in ModelRegistry.get_supported_archs(), name)


def try_fit(config: Any) -> None:
    drafts = config.speculative_config
    reads_hidden_states = drafts and drafts.method in ("dflash", "eagle3")
    if reads_hidden_states and (misfits := list(_misfits(drafts.draft_model_config.hf_config, config.model_config))):
        refuse(f"The drafter does not fit the model: {'; '.join(misfits)}.", REMEDY)


def _misfits(drafter: Any, model: Any) -> Iterator[str]:
    width, layers = model.get_hidden_size(), model.get_total_num_hidden_layers()
    if (reads := getattr(drafter, "target_hidden_size", None) or drafter.hidden_size) != width:
        yield f"it reads hidden states of size {reads}, and the model's are {width}"
    if (trained_on := getattr(drafter, "num_target_layers", None) or layers) != layers:
        yield f"it was trained on a model of {trained_on} layers, and this one has {layers}"
    tapped = (getattr(drafter, "dflash_config", None) or {}).get("target_layer_ids") or [0]
    if max(tapped) >= layers:
        yield f"it reads layer {max(tapped)}, and the model's last is {layers - 1}"
    if drafter.vocab_size > model.get_vocab_size():
        yield f"its vocabulary has {drafter.vocab_size} tokens, and the model's only {model.get_vocab_size()}"
