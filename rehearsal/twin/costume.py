"""Makes a disposable host look like a Spark, so that a deploy with `spark_platform: gb10` runs on it.

That ends where the engine opens the GPU, so its start fails. docs/development/testing.md lists what is real in it.
"""

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from host.contract import paths
from rehearsal.guest import Guest

from . import HERE, build_driver

CUDA = Path("/usr/local/cuda")


def make_layer(folder: Path) -> Path:
    """A disk layer with this machine's CUDA toolkit, the twin's driver and a Spark's answers to preflight."""
    local = folder / "usr/local"
    shutil.copytree(HERE / "bin", local / "bin")
    subprocess.run(["cp", "--archive", CUDA.resolve(), local / "cuda"], check=True)
    build_driver(local / "lib")
    subprocess.run(["chmod", "-R", "a+rX", folder], check=True)
    subprocess.run(["chmod", "-R", "a+x", local / "bin"], check=True)
    return folder


def put_on(guest: Guest, precompiled: Sequence[str]) -> None:
    """For a guest that was booted from that layer, above a disk with the runtime on it. A reboot undoes it.

    FlashInfer is told that the named modules came compiled, since they would take too long in a test.
    """
    script = (HERE / "put-on.sh").read_bytes()
    guest.ssh(f"sudo sh -es {paths.RUNTIMES} {' '.join(precompiled)}", script).check_returncode()
