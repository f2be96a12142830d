"""Has vLLM lay out its cache for the layers that have been built, and says what one request takes."""

from typing import Any

from vllm.v1.core import kv_cache_utils

from . import installed

AMPLE_BYTES = 1 << 44
SHORTER_CONTEXTS = 64


def plan(config: Any) -> tuple[list[Any], Any]:
    """The layers that keep a cache, and vLLM's layout of it."""
    names, layout = (_by_layer if installed.vllm().cache_planner else _by_spec)(config)
    return [config.compilation_config.static_forward_context[name] for name in names], layout


def bytes_by_tokens(config: Any, layout: Any) -> dict[str, int]:
    """What one request takes, at the full context and at shorter ones."""
    full, found = config.model_config.max_model_len, {}
    if not layout.kv_cache_groups:  # an encoder keeps none
        return {str(full): 0}
    for share in range(1, SHORTER_CONTEXTS + 1):
        config.model_config.max_model_len = tokens = max(1, full * share // SHORTER_CONTEXTS)
        found[str(tokens)] = int(AMPLE_BYTES / kv_cache_utils.get_max_concurrency_for_kv_cache_config(config, layout))
    return found


def _by_spec(config: Any) -> tuple[list[str], Any]:
    specs = {
        name: spec
        for name, layer in config.compilation_config.static_forward_context.items()
        if hasattr(layer, "get_kv_cache_spec") and not getattr(layer, "kv_sharing_target_layer_name", None)
        if (spec := layer.get_kv_cache_spec(config))
    }
    return list(specs), kv_cache_utils.get_kv_cache_configs(config, [specs], [AMPLE_BYTES])[0]


def _by_layer(config: Any) -> tuple[list[str], Any]:
    """The steps of the engine's own `_initialize_kv_caches`."""
    from vllm.v1.attention.backends import utils
    from vllm.v1.core import kv_cache_planning
    from vllm.v1.worker.gpu.attn_utils import get_kv_cache_layer_configs
    from vllm.v1.worker.worker_base import get_current_attn_backends

    if block_size := kv_cache_planning.resolve_mamba_block_size(config, [get_kv_cache_layer_configs(config)]):
        config.cache_config.mamba_block_size = block_size
    layers = get_kv_cache_layer_configs(config)
    layouts = [layout.name for layout in utils.get_supported_kv_cache_layouts(get_current_attn_backends(config))]
    utils.resolve_kv_cache_layout(config, [layouts], list(layers.values()))
    groups = kv_cache_planning.get_global_kv_cache_groups(config, [layers])
    planner = getattr(kv_cache_planning, installed.vllm().cache_planner)
    stages = config.parallel_config.pipeline_parallel_size  # it wants them all, so each is taken to be like ours
    return list(layers), planner(config, [layers] * stages, [AMPLE_BYTES] * stages, groups)[0]
