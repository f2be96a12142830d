"""The platform for vLLM's second model runner. That is the GPU's own, with its kernels in Triton's interpreter."""

from dataclasses import replace
from types import SimpleNamespace
from typing import TYPE_CHECKING, ClassVar

from . import dflash
from .platform import Kernels, RehearsalPlatform

if TYPE_CHECKING:
    from vllm.config import VllmConfig


def quicken_the_interpreter() -> None:
    """It swaps the whole language for its own at each call of a function, and checks each sum for overflow."""
    import triton.language as tl
    from triton.runtime import interpreter

    interpreter._patch_lang(SimpleNamespace(__globals__={"tl": tl, "core": tl.core}))  # once, and for good
    interpreter._patch_lang = lambda _: interpreter._LangPatchScope()
    builder = interpreter.interpreter_builder
    builder.options = replace(builder.options, sanitize_overflow=False)


class Platform(RehearsalPlatform):
    kernels: ClassVar[Kernels] = RehearsalPlatform.kernels | {
        "rms_norm": dflash.normalise,
        "rotary_embedding": dflash.rotate,
    }

    @classmethod
    def check_and_update_config(cls, vllm_config: "VllmConfig") -> None:
        asked = vllm_config.scheduler_config.async_scheduling
        super().check_and_update_config(vllm_config)
        if vllm_config.parallel_config.pipeline_parallel_size > 1:  # vLLM turns it off on a CPU, but this needs it
            vllm_config.scheduler_config.async_scheduling = asked

    @classmethod
    def register_triton_kernel_overrides(cls) -> None:
        from vllm.v1.sample.ops import topk_topp_sampler

        # The interpreter cannot run the top-p kernel, and the wheel lacks the CPU's, so take vLLM's PyTorch one.
        topk_topp_sampler.HAS_TRITON = False
        topk_topp_sampler.apply_top_k_top_p_cpu = topk_topp_sampler.apply_top_k_top_p_pytorch
        quicken_the_interpreter()
