"""Has vLLM build every layer without weights, and says what a start would take on this node."""

from copy import copy
from pathlib import Path
from typing import Any

import torch
from vllm.config import CompilationMode, set_current_vllm_config
from vllm.model_executor.model_loader.utils import initialize_model
from vllm.platforms import current_platform

from host.contract.versions import METHODS_WITHOUT_A_DRAFTER

from . import cache, kernels, no_gpu
from .drafter import IN_BLOCKS, is_separate
from .files import tensor_names

BORROWED = ("embed_tokens", "lm_head")  # a head that reads the model's hidden states may borrow these too


def make(config: Any) -> dict[str, Any]:
    no_gpu.answer_for_the_peers(config)
    config.compilation_config.mode = CompilationMode.NONE  # nothing will run, so spare loading the compiler
    config.device_config.device = torch.device("meta")  # where the Transformers backend puts its weights
    torch.set_default_dtype(config.model_config.dtype)
    drafts = config.speculative_config
    with set_current_vllm_config(config), torch.device("meta"):
        models = [initialize_model(config)]
        weight_bytes = _bytes_in(models[0])
        if drafts and drafts.method not in METHODS_WITHOUT_A_DRAFTER:
            models.append(_drafter(config, drafts))
            weight_bytes += _bytes_in(models[1], but_for=_borrowed(config, drafts))
        current_platform.update_block_size_for_backend(config)
        caching, layout = cache.plan(config)
        cache_bytes = cache.bytes_by_tokens(config, layout)
        chosen = kernels.chosen(models, caching)
        builds = kernels.prepare_builds(config, chosen, caching, layout)
    return {
        "weight_bytes": weight_bytes,
        "cache_bytes": cache_bytes,
        "kernels": chosen,
        "builds": builds,
        "graph_tokens": max(config.compilation_config.cudagraph_capture_sizes or [0]),
        "asynchronous": bool(config.scheduler_config.async_scheduling),
        "loader": config.load_config.load_format,
    }


def _drafter(config: Any, drafts: Any) -> Any:
    """With the changes that vLLM's loader of each kind makes to the configuration."""
    own, layers = copy(config), config.compilation_config.static_forward_context
    of_the_model = set(layers)
    own.kernel_config, own.attention_config = copy(config.kernel_config), copy(config.attention_config)
    own.kernel_config.moe_backend = drafts.moe_backend or config.kernel_config.moe_backend
    own.attention_config.backend = drafts.attention_backend or config.attention_config.backend
    if drafts.kv_cache_dtype:
        own.cache_config = copy(config.cache_config)
        own.cache_config.cache_dtype = drafts.kv_cache_dtype
    if drafts.method in ("draft_model", "mtp") and is_separate(config):
        own.model_config = drafts.draft_model_config
    if drafts.method in ("draft_model", "dspark"):
        own.quant_config = config.get_quantization_config(drafts.draft_model_config, config.load_config)
    if drafts.method in IN_BLOCKS:
        from vllm.model_executor.models.qwen3_dflash import dflash_has_any_non_causal

        own.attention_config.backend = drafts.attention_backend
        own.attention_config.use_non_causal = dflash_has_any_non_causal(drafts.draft_model_config.hf_config)
    prefix = "draft_model" if drafts.method == "draft_model" else ""
    model = initialize_model(own, prefix=prefix, model_config=drafts.draft_model_config)
    for name in layers.keys() - of_the_model:
        layers[name].is_draft_layer = True
    return model


def _borrowed(config: Any, drafts: Any) -> tuple[str, ...]:
    if drafts.method == "draft_model":
        return ()
    own = tensor_names(Path(drafts.model)) if is_separate(config) else []
    return tuple(part for part in BORROWED if not any(part in name for name in own))


def _bytes_in(model: Any, but_for: tuple[str, ...] = ()) -> int:
    return sum(weight.nbytes for name, weight in model.named_parameters() if not any(part in name for part in but_for))
