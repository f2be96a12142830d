"""The platform for vLLM's first model runner, whose CPU version calls compiled kernels in place of Triton's."""

from typing import TYPE_CHECKING, Any, ClassVar

import torch

from . import hybrid, proposer, rejection
from .platform import Kernels, RehearsalPlatform

if TYPE_CHECKING:
    from vllm.config import VllmConfig


class Generator(torch.Generator):
    """vLLM rewinds a seeded request's generator after each chunk of its prompt, which on the CPU raises."""

    def get_offset(self) -> int:
        return 0

    def set_offset(self, offset: int) -> "Generator":
        return self


def make_room_for_the_previous_stage(runner: Any) -> None:
    """A GPU's runner does this in its first, empty step. The CPU's takes none, and a pipeline would hang."""
    size, dtype = runner.max_num_tokens, runner.model_config.dtype
    runner.intermediate_tensors = runner.model.make_empty_intermediate_tensors(size, dtype, runner.device)


class Platform(RehearsalPlatform):
    kernels: ClassVar[Kernels] = RehearsalPlatform.kernels | {
        "rejection_greedy_sample_kernel_impl": rejection.verify_greedy,
        "rejection_random_sample_kernel_impl": rejection.verify_sampled,
        "sample_recovered_tokens_kernel_impl": rejection.sample_replacements,
        "eagle_prepare_next_token_padded_kernel_impl": proposer.pick_next_tokens,
        "eagle_prepare_inputs_padded_kernel_impl": proposer.find_last_accepted,
        "eagle_step_slot_mapping_metadata_kernel_impl": proposer.advance_one_token,
    }

    @classmethod
    def check_and_update_config(cls, vllm_config: "VllmConfig") -> None:
        from vllm.utils import cpu_triton_utils  # not at the top: vLLM loads this module while it imports itself

        # vLLM's own wrapper of this kernel turns temperatures into integers, and drops the result.
        cpu_triton_utils.expand_kernel.func = rejection.repeat_for_drafts
        vars(torch)["Generator"] = Generator
        if vllm_config.load_config.load_format == "dummy":
            hybrid.skip_state_copies()
        if vllm_config.parallel_config.pipeline_parallel_size > 1:
            from vllm.v1.worker.cpu_worker import CPUModelRunner  # which first adapts PyTorch

            CPUModelRunner.warming_up_model = make_room_for_the_previous_stage
        super().check_and_update_config(vllm_config)
