"""`pyinfra inventory deploy.py` with the `gb10` platform, on a host dressed as a Spark. The tests run in order."""

import platform
import shutil
import subprocess

import pytest

from host.contract import paths
from rehearsal.twin import costume
from sparkwright import KIT
from sparkwright.release import locks
from tests.support.box import BIN, Run, until
from tests.support.vllm import runtime_python

MODEL = "/srv/qwen3.8-shape"
SAMPLING = f"{paths.COMPILE_CACHES}/*/.cache/flashinfer/*/121a/cached_ops/sampling"
BUILT = f"stat -c '%n %U %y' {SAMPLING}/*.o {SAMPLING}/sampling.so"


@pytest.fixture(scope="module")
def spark(new_box, installed_disk, tmp_path_factory):
    if not (costume.CUDA / "bin/nvcc").exists():
        pytest.skip(f"the costume borrows this machine's CUDA 13, and {costume.CUDA} has no nvcc")
    layer = tmp_path_factory.mktemp("costume")
    subprocess.run([runtime_python(), "-m", "rehearsal.shapes", "qwen3.8", f"{layer}{MODEL}"], check=True, cwd=KIT)
    box = new_box("spark", [costume.make_layer(layer), installed_disk])
    costume.put_on(box.guest)
    box.sh("touch /run/dropped; mount --bind /run/dropped /proc/sys/vm/drop_caches")
    return box


def deploy(box):
    """With every default but the model's folder. The wheels are this machine's, under the aarch64 lock's name."""
    box.configure()
    (box.inventory / "group_vars/all.yml").write_text(f"spark_platform: gb10\nspark_model: {MODEL}\n")
    (box.inventory / "locks").mkdir()
    own_lock = locks.SHIPPED / locks.name("0.27.1", platform.machine())
    shutil.copy(own_lock, box.inventory / "locks" / locks.name("0.27.1", "aarch64"))
    return Run([BIN / "pyinfra", box.inventory, "deploy.py", "-y"])


def test_the_deploy_runs_until_the_engine_opens_the_gpu(spark):
    run = deploy(spark).says("vLLM expects 21.8 GiB of weights")
    compiler = until(lambda: spark.sh("pgrep -o nvcc || true"), 60)
    spark.confinement = spark.sh(f"cat /proc/{compiler}/status; ! nsenter -m -t {compiler} touch {paths.VAR}/x 2>&1")
    output = run.exits(1, "graphs for up to 128 tokens", "4 of 4", "The engine crashed while starting")
    assert "Warning" not in output and output.index("4 of 4") < output.index("stopping the server")
    assert "undefined symbol: cu" in output  # the first call that needs a real driver
    assert spark.sh("cat /run/dropped") == "1"


def test_a_module_was_compiled_for_the_gb10_inside_the_sandbox(spark):
    assert {line.split()[1] for line in spark.sh(BUILT).splitlines()} == {paths.USER}
    assert spark.sh(f"grep -ow 'code=[a-z_0-9]*' {SAMPLING}/build.ninja | sort -u") == "code=sm_121a"
    assert ".nv_fatbin" in spark.sh(f"readelf --section-headers --wide {SAMPLING}/sampling.so")
    for sign in ("NoNewPrivs:\t1", "CapBnd:\t0000000000000000", "Read-only"):
        assert sign in spark.confinement


def test_a_second_deploy_compiles_nothing(spark):
    before = spark.sh(BUILT)
    assert "Compiling" not in deploy(spark).exits(1, "vLLM expects", "The engine crashed while starting")
    assert spark.sh(BUILT) == before


@pytest.mark.faults
def test_a_build_that_fails_is_a_warning_and_a_missing_compiler_is_a_refusal(spark):
    spark.sh(f"rm -f /usr/local/cuda/include/curand.h {SAMPLING}/*.o")
    deploy(spark).exits(1, "Warning: the sampling kernels did not compile", "curand.h", "Starting release")
    spark.sh("rm /usr/bin/c++")
    deploy(spark).exits(1, "nothing was stopped", "c++, which is missing. Install g++")
