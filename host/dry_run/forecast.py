"""Has vLLM build every layer without weights, and says what a start would take on this node."""

from typing import Any

import torch
from vllm.config import CompilationMode, set_current_vllm_config
from vllm.model_executor.model_loader.utils import initialize_model
from vllm.platforms import current_platform
from vllm.v1.core import kv_cache_utils

from . import kernels, no_gpu

AMPLE_BYTES = 1 << 44
SHORTER_CONTEXTS = 64


def make(config: Any) -> dict[str, Any]:
    no_gpu.answer_for_the_peers(config)
    config.compilation_config.mode = CompilationMode.NONE  # nothing will run, so spare loading the compiler
    torch.set_default_dtype(config.model_config.dtype)
    drafts = config.speculative_config
    with set_current_vllm_config(config), torch.device("meta"):
        model = initialize_model(config)
        weight_bytes = _bytes_in(model)
        if drafts and drafts.method == "mtp":
            head = initialize_model(config, model_config=drafts.draft_model_config)
            weight_bytes += _bytes_in(head, but_for=("embed_tokens", "lm_head"))  # it borrows these from the model
        current_platform.update_block_size_for_backend(config)
        layers = config.compilation_config.static_forward_context
        caching = {name: layer for name, layer in layers.items() if _keeps_a_cache(layer, config)}
        cache_bytes = _cache_bytes(config, {name: layer.get_kv_cache_spec(config) for name, layer in caching.items()})
        chosen = kernels.chosen(model, caching.values())
        builds = kernels.prepare_builds(config, chosen, caching.values())
    return {
        "weight_bytes": weight_bytes,
        "cache_bytes": cache_bytes,
        "kernels": chosen,
        "builds": builds,
        "graph_tokens": max(config.compilation_config.cudagraph_capture_sizes or [0]),
        "asynchronous": bool(config.scheduler_config.async_scheduling),
        "loader": config.load_config.load_format,
    }


def _bytes_in(model: Any, but_for: tuple[str, ...] = ()) -> int:
    return sum(weight.nbytes for name, weight in model.named_parameters() if not any(part in name for part in but_for))


def _keeps_a_cache(layer: Any, config: Any) -> bool:
    borrows_one = getattr(layer, "kv_sharing_target_layer_name", None)
    return bool(not borrows_one and hasattr(layer, "get_kv_cache_spec") and layer.get_kv_cache_spec(config))


def _cache_bytes(config: Any, specs: dict[str, Any]) -> dict[str, int]:
    """What one request takes, by its length in tokens: the full context, and shorter ones to advise from."""
    cache = kv_cache_utils.get_kv_cache_configs(config, [specs], [AMPLE_BYTES])[0]
    full, found = config.model_config.max_model_len, {}
    for share in range(1, SHORTER_CONTEXTS + 1):
        config.model_config.max_model_len = tokens = max(1, full * share // SHORTER_CONTEXTS)
        found[str(tokens)] = int(AMPLE_BYTES / kv_cache_utils.get_max_concurrency_for_kv_cache_config(config, cache))
    return found
