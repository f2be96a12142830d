"""Dresses a disposable host as a Spark, so that a deploy with `spark_platform: gb10` runs on it.

The costume ends where the engine opens the GPU: that start fails. docs/development/testing.md lists what is real in it.
"""

import shutil
import subprocess
from pathlib import Path

from host.contract import paths
from rehearsal.guest import Guest

from . import HERE, build_driver

CUDA = Path("/usr/local/cuda")
# These take too long to compile in a test, so the costume says that they came compiled.
ATTENTION = (
    "batch_prefill_with_kv_cache_dtype_q_bf16_dtype_kv_e4m3_dtype_o_bf16_dtype_idx_i32_head_dim_qk_256_"
    "head_dim_vo_256_posenc_0_use_swa_False_use_logits_cap_False_f16qk_False"
)
PRECOMPILED = (ATTENTION, "fp4_gemm_cutlass_sm120")


def make_layer(folder: Path) -> Path:
    """A disk layer with this machine's CUDA toolkit, the twin's driver and a Spark's answers to preflight."""
    local = folder / "usr/local"
    shutil.copytree(HERE / "bin", local / "bin")
    subprocess.run(["cp", "--archive", CUDA.resolve(), local / "cuda"], check=True)
    build_driver(local / "lib")
    subprocess.run(["chmod", "-R", "a+rX", folder], check=True)
    subprocess.run(["chmod", "-R", "a+x", local / "bin"], check=True)
    return folder


def put_on(guest: Guest) -> None:
    """For a guest that was booted from that layer, above a disk with the runtime on it. A reboot undoes it."""
    script = (HERE / "put-on.sh").read_bytes()
    guest.ssh(f"sudo sh -es {paths.RUNTIMES} {' '.join(PRECOMPILED)}", script).check_returncode()
