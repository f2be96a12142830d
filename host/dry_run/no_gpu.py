"""Answers the questions that vLLM's layers ask of a GPU and of their peers, so that they can be built with neither."""

import os
from types import SimpleNamespace
from typing import Any

import torch
from vllm.platforms import current_platform

PROCESSORS = 48  # a GB10's. It shapes no weight and no cache, but vLLM picks its sampler by it


def answer_for_the_device() -> None:
    if not current_platform.is_cuda():
        return
    major, minor = current_platform.get_device_capability()
    name = current_platform.get_device_name()
    device = SimpleNamespace(name=name, major=major, minor=minor, multi_processor_count=PROCESSORS)
    answers = {"get_device_properties": device, "get_device_capability": (major, minor), "current_device": 0}
    for question, answer in answers.items():
        setattr(torch.cuda, question, lambda *_, answer=answer, **__: answer)
    torch.accelerator.current_device_index = lambda: 0
    type(current_platform).current_device = staticmethod(lambda: "meta")
    torch.cuda.Stream = torch.cuda.Event = torch.Event = Absent  # type: ignore[misc, assignment, unused-ignore]
    os.environ["VLLM_DISABLE_SHARED_EXPERTS_STREAM"] = "1"  # opening a stream takes the GPU


class Absent:
    """A stream or an event, which some layers open as they are built."""

    def __init__(self, *_: object, **__: object) -> None:
        pass


def answer_for_the_peers(config: Any) -> None:
    from vllm.distributed import parallel_state

    if current_platform.is_cuda():
        from vllm.v1.attention.backends import flashinfer as backend

        backend._get_multi_ctas_kv_counter_buffer = lambda *_, **__: None  # a few KB, which it puts on the GPU at once
    parallel = config.parallel_config
    for name in ("_DP", "_DCP", "_PCP"):
        setattr(parallel_state, name, _group(1))
    for name in ("_TP", "_EP", "_ETP"):
        setattr(parallel_state, name, _group(parallel.tensor_parallel_size))  # whose nodes all hold as much
    # The stages of a pipeline differ, so each node builds its own.
    parallel_state._PP = _group(parallel.pipeline_parallel_size, parallel.node_rank % parallel.pipeline_parallel_size)
    parallel_state._WORLD = _group(parallel.world_size)


def _group(size: int, rank: int = 0) -> SimpleNamespace:
    processes = SimpleNamespace(size=lambda: size, rank=lambda: rank)  # a mixture of experts asks these
    return SimpleNamespace(
        world_size=size, ranks=list(range(size)), rank=rank, local_rank=0, rank_in_group=rank,
        is_first_rank=rank == 0, is_last_rank=rank == size - 1,
        device_group=processes, cpu_group=None, device_communicator=None,
    )  # fmt: skip
