"""XQA is FlashInfer's kernel for decoding, which vLLM 0.35 takes on a GB10. It is compiled for each shape of a step."""

from collections.abc import Iterator
from typing import Any

from vllm.utils.flashinfer import can_use_trtllm_attention

from .drafter import IN_BLOCKS

LARGEST_HEAD = 256


def suits(layer: Any) -> bool:
    """For a layer of FlashInfer's backend. vLLM counts XQA among the kernels of TensorRT-LLM."""
    return bool(layer.head_size <= LARGEST_HEAD and can_use_trtllm_attention(layer.num_heads, layer.num_kv_heads))


def modules(config: Any, layer: Any, cache_dtype: Any, layout: Any) -> Iterator[tuple[str, Any]]:
    from flashinfer.jit.xqa import gen_xqa_module
    from vllm.v1.worker.utils import select_common_block_size

    group = next(group for group in layout.kv_cache_groups if layer.layer_name in group.layer_names)
    shape = {
        "input_dtype": config.model_config.dtype,
        "output_dtype": config.model_config.dtype,
        "kv_cache_dtype": cache_dtype,
        "page_size": select_common_block_size(group.block_size, [layer.get_attn_backend()]),
        "head_dim": layer.head_size,
        "head_group_ratio": layer.num_heads // layer.num_kv_heads,
        "use_sliding_window": layer.impl.window_left >= 0,
    }
    for width in _widths(config, layer):
        yield f"XQA {width}-token", gen_xqa_module(**shape, q_seq_len=width)


def _widths(config: Any, layer: Any) -> list[int]:
    """How many tokens one request can have in a step that decodes.

    The short end of a prompt counts as decoding, so without its module a request would stall the engine for a build.
    """
    from vllm.v1.attention.backend import max_decode_query_len

    if getattr(layer, "is_draft_layer", False) and config.speculative_config.method in IN_BLOCKS:
        return [config.speculative_config.speculator_config.num_query_tokens]  # always a whole block
    return list(range(1, max_decode_query_len(config) + 1))
