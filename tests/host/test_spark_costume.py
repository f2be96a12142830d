"""`pyinfra inventory deploy.py` with the `gb10` platform, on a host dressed as a Spark. The tests run in order."""

import platform
import re
import shutil
from functools import partial

import pytest

from host.contract import paths
from rehearsal.twin import costume
from sparkwright.release import locks
from tests.support import disks
from tests.support.box import BIN, Run, until
from tests.support.vllm import NEWEST, OLDEST, write_shape

MODEL, DRAFTER = "/srv/qwen3.8-shape", "/srv/dflash2-shape"
SAMPLING = f"{paths.COMPILE_CACHES}/*/.cache/flashinfer/*/121a/cached_ops/sampling"
BUILT = f"stat -c '%n %U %y' {SAMPLING}/*.o {SAMPLING}/sampling.so"
ATTENTION = (
    "batch_prefill_with_kv_cache_dtype_q_bf16_dtype_kv_e4m3_dtype_o_bf16_dtype_idx_i32_head_dim_qk_{size}_"
    "head_dim_vo_{size}_posenc_0_use_swa_{sliding}_use_logits_cap_False_f16qk_False"
)
MODELS_ATTENTION = ATTENTION.format(size=256, sliding=False)
DRAFTERS_ATTENTION = ATTENTION.format(size=128, sliding=True)
XQA = (
    "xqa_input_bf16_kv_cache_e4m3_output_bf16_page_size_64_head_dim_{size}_head_group_ratio_{group}_"
    "use_sliding_window_{sliding}_use_spec_dec_{drafts}_spec_q_seq_len_{width}"
)
MODELS_XQA = [XQA.format(size=256, group=6, sliding=False, drafts=width > 1, width=width) for width in range(1, 9)]
DRAFTERS_XQA = XQA.format(size=128, group=4, sliding=True, drafts=True, width=8)
FP4 = "fp4_gemm_cutlass_sm120"
ENDS_AT_THE_GPU = "The engine crashed while starting"


@pytest.fixture(scope="module")
def dress_up(new_box, tmp_path_factory):
    if not (costume.CUDA / "bin/nvcc").exists():
        pytest.skip(f"the costume borrows this machine's CUDA 13, and {costume.CUDA} has no nvcc")
    layer = tmp_path_factory.mktemp("costume")
    for shape, folder in (("qwen3.8", MODEL), ("dflash2", DRAFTER)):
        write_shape(shape, f"{layer}{folder}")
    costume.make_layer(layer)

    def make(version, precompiled):
        box = new_box(f"spark-{version}", [layer, disks.with_runtime(version, new_box)])
        costume.put_on(box.guest, precompiled)
        box.sh("touch /run/dropped; mount --bind /run/dropped /proc/sys/vm/drop_caches")
        return box

    return make


@pytest.fixture(scope="module")
def spark(dress_up):
    return dress_up(OLDEST, [MODELS_ATTENTION, FP4, "sampling"])


def deploy(box, version=OLDEST, **settings):
    """With every default but the model's folder. The wheels are this machine's, under the aarch64 lock's name."""
    box.configure(**settings)
    (box.inventory / "group_vars/all.yml").write_text(f"spark_platform: gb10\nspark_model: {MODEL}\n")
    (box.inventory / "locks").mkdir()
    own_lock = locks.SHIPPED / locks.name(version, platform.machine())
    shutil.copy(own_lock, box.inventory / "locks" / locks.name(version, "aarch64"))
    return Run([BIN / "pyinfra", box.inventory, "deploy.py", "-y"])


def assert_sampling_is_compiled_once_inside_the_sandbox(box, deploying):
    run = deploying().says("vLLM expects")
    compiler = until(lambda: box.sh("pgrep -o nvcc || true"), 60)
    confinement = box.sh(f"cat /proc/{compiler}/status; ! nsenter -m -t {compiler} touch {paths.VAR}/x 2>&1")
    assert all(sign in confinement for sign in ("NoNewPrivs:\t1", "CapBnd:\t0000000000000000", "Read-only"))
    output = run.exits(1, ENDS_AT_THE_GPU)
    last_step = re.search(r"Compiling the .* (\d+) of \1 ", output)
    assert "Warning" not in output and last_step.start() < output.index("Stopping the engine")

    first = box.sh(BUILT)
    assert {line.split()[1] for line in first.splitlines()} == {paths.USER}
    assert box.sh(f"grep -ow 'code=[a-z_0-9]*' {SAMPLING}/build.ninja | sort -u") == "code=sm_121a"
    assert ".nv_fatbin" in box.sh(f"readelf --section-headers --wide {SAMPLING}/sampling.so")
    assert "Compiling" not in deploying().exits(1, "vLLM expects", ENDS_AT_THE_GPU)
    assert box.sh(BUILT) == first


def test_the_deploy_runs_until_the_engine_opens_the_gpu(spark):
    output = deploy(spark).exits(1, "vLLM expects 21.8 GiB of weights", "graphs for up to 128 tokens", ENDS_AT_THE_GPU)
    assert "Warning" not in output
    assert "undefined symbol: cu" in output  # the first call that needs a real driver
    assert spark.sh("cat /run/dropped") == "1"


@pytest.mark.faults
def test_a_module_is_compiled_ahead_for_the_gb10(spark):
    spark.sh(f"rm -r {paths.RUNTIMES}/*/lib/*/site-packages/flashinfer/data/aot/sampling")
    assert_sampling_is_compiled_once_inside_the_sandbox(spark, partial(deploy, spark))


@pytest.mark.faults
def test_a_build_that_fails_is_a_warning_and_a_missing_compiler_is_a_refusal(spark):
    spark.sh(f"rm -f /usr/local/cuda/include/curand.h {SAMPLING}/*.o")
    deploy(spark).exits(1, "Warning: the sampling kernels did not compile", "curand.h", "Starting release")
    spark.sh("rm /usr/bin/c++")
    deploy(spark).exits(1, "nothing was stopped", "c++, which is missing. Install g++")


@pytest.mark.faults
def test_a_module_is_compiled_ahead_for_the_fast_recipe_too(dress_up):
    attention = [f"{module}_kv_stride_equal" for module in (MODELS_ATTENTION, DRAFTERS_ATTENTION)]
    box = dress_up(NEWEST, [*attention, *MODELS_XQA, DRAFTERS_XQA, FP4, "topk"])
    deploying = partial(deploy, box, NEWEST, spark_recipe="qwen3.8-fast", spark_draft_model=DRAFTER)
    assert_sampling_is_compiled_once_inside_the_sandbox(box, deploying)
