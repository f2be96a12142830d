"""The twin: a driver that answers as a GB10's does, so that vLLM's own CUDA platform sizes up a Spark's start."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

HERE = Path(__file__).parent
LIBRARIES = {"libnvidia-ml.so.1": HERE / "nvml.c", "libcuda.so.1": HERE / "cuda.c"}


def build_driver(folder: Path, cc: Sequence[str | Path] = ("cc",)) -> None:
    """Put the folder on the library path of any program that is to see a GB10."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, source in LIBRARIES.items():
        subprocess.run([*cc, "-shared", "-fPIC", f"-Wl,-soname,{name}", "-o", folder / name, source], check=True)
    (folder / "libcuda.so").symlink_to("libcuda.so.1")
