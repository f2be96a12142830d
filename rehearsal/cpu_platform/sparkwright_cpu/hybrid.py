"""Lets a hybrid such as Qwen3.8 run with dummy weights, though the wheel has no CPU kernels for its linear layers.

Those layers give zeros. That would spoil a real model's answers, so the platform never does it to real weights.
"""

import torch
from torch import Tensor


def give_zeros(_layer: object, _metadata: object, _qkv: Tensor, _b: Tensor, _a: Tensor, out: Tensor, *_: int) -> None:
    out.zero_()


def copy_no_state(*_: object, **__: object) -> None:
    """Layers that give zeros keep no state, so there is none to move between blocks of the cache."""


def skip_linear_attention() -> None:
    # Not at the top: vLLM loads this module while it imports itself.
    from vllm.model_executor.layers.mamba.ops.cpu import gdn_attention

    gdn_attention._cpu_gdn_attention_nonspec = give_zeros
    gdn_attention._cpu_gdn_attention_spec_aware = give_zeros
    # On a CPU with either extension, vLLM would repack these layers' weights with a kernel that is missing.
    torch.cpu._is_amx_tile_supported = lambda: False
    torch.cpu._is_avx512_bf16_supported = lambda: False


def skip_state_copies() -> None:
    """For the first model runner. The second runs these kernels in Triton's interpreter."""
    from vllm.utils.cpu_triton_utils import _FuncWrapper
    from vllm.v1.worker import mamba_utils

    mamba_utils.precopy_mamba_align_fused_kernel = _FuncWrapper(copy_no_state)
    mamba_utils.postprocess_mamba_fused_kernel = _FuncWrapper(copy_no_state)
