"""What differs between a Spark and the rehearsal's CPU host, as data."""

from collections.abc import Mapping
from dataclasses import dataclass

from host.contract.memory import GIB, MemoryRules


@dataclass(frozen=True)
class Platform:
    architectures: tuple[str, ...]
    gpu: str | None
    args: tuple[str, ...]
    env: Mapping[str, str]
    memory: MemoryRules
    batch_tokens: int  # --max-num-batched-tokens, which `memory` allows for
    bytes_per_batch_token: int  # for each token beyond that
    loader_bytes: int  # what loading takes besides the weights and their buffers
    pooling_bytes: int  # in place of `beside_weights`, for a model that embeds or reranks, and has no graphs
    drafter_bytes: int = 0  # what a drafter's graphs take
    plugin: str | None = None  # a folder of the kit that joins the release's import path
    rdma: bool = False  # whether a cluster's link must be an RDMA one
    cluster_args: tuple[str, ...] = ()


GB10 = Platform(
    architectures=("aarch64",),
    gpu="NVIDIA GB10",
    args=(),
    env={
        "CUTE_DSL_ARCH": "sm_121a",
        "FLASHINFER_CUDA_ARCH_LIST": "12.1a",  # what it would detect, but the dry run has no GPU to ask
        "FLASHINFER_DISABLE_VERSION_CHECK": "1",
        "MAX_JOBS": "2",  # each nvcc job takes 3 to 8 GiB
        "FLASHINFER_NVCC_THREADS": "1",
        "PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True",
        "VLLM_MARLIN_USE_ATOMIC_ADD": "1",
        # Or each start asks a server of NVIDIA's, and decodes with XQA only if it answers. XQA needs nothing from it.
        "VLLM_HAS_FLASHINFER_CUBIN": "1",
        "FLASHINFER_NO_DOWNLOAD": "1",
    },
    memory=MemoryRules(beside_pool=4 * GIB, beside_weights=6 * GIB, reserve=14 * GIB, floor=3 * GIB),
    batch_tokens=8192,
    bytes_per_batch_token=256 << 10,
    loader_bytes=7 * GIB,
    pooling_bytes=2 * GIB,
    drafter_bytes=int(3.2 * GIB),  # the most that has been published for DFlash2
    rdma=True,
    cluster_args=("--kernel-config", '{"enable_flashinfer_autotune":false}'),  # or the start takes over 40 minutes
)

CPU = Platform(
    architectures=("x86_64", "aarch64"),
    gpu=None,
    args=("--enforce-eager", *("--kv-cache-memory-bytes", "512M")),
    env={
        "VLLM_CPU_OMP_THREADS_BIND": "nobind",
        "OMP_NUM_THREADS": "1",
        "NUMBA_NUM_THREADS": "1",  # or drafting with ngram gives PyTorch every core too
        "TVM_FFI_DISABLE_TORCH_C_DLPACK": "1",  # or the first start compiles an extension that only GPU kernels use
        "HUMMING_DISABLE_PARALLEL_BUILD": "1",  # or each start compiles a GPU kernel launcher in the background
        "TORCH_COMPILE_DISABLE": "1",  # or the first sampled request waits for a C++ compiler
    },
    memory=MemoryRules(beside_pool=GIB, beside_weights=GIB // 2, reserve=GIB, floor=GIB // 4),
    batch_tokens=1024,
    bytes_per_batch_token=4 << 10,
    loader_bytes=GIB,
    pooling_bytes=GIB // 2,
    plugin="rehearsal/cpu_platform",
)

PLATFORMS = {"gb10": GB10, "cpu": CPU}
