"""Readings of the GPU, from nvidia-smi."""

import re
import subprocess
from contextlib import suppress

from host.contract import paths
from host.contract.vitals import Gpu

QUERY = "--query-gpu=temperature.gpu,power.draw,clocks.sm,utilization.gpu"
ANSWER_SECONDS = 5
_hung: list[subprocess.Popen[str]] = []  # it can hang where no signal reaches it, so one at a time is enough


def read() -> Gpu | None:
    _hung[:] = [process for process in _hung if process.poll() is None]
    if _hung:
        return None
    with suppress(OSError):
        command = ["nvidia-smi", QUERY, "--format=csv,noheader,nounits"]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, errors="replace")
        try:
            return parse(process.communicate(timeout=ANSWER_SECONDS)[0])
        except subprocess.TimeoutExpired:
            process.kill()
            _hung.append(process)
    return None


def clock_limit() -> int | None:
    """In MHz."""
    with suppress(OSError, ValueError):
        return int(paths.CLOCK_LIMIT.read_text())
    return None


def parse(answer: str) -> Gpu | None:
    columns = answer.partition("\n")[0].split(", ")
    if len(columns) != 4:  # an error message
        return None
    return Gpu(*(float(column) if re.fullmatch(r"\d+(\.\d+)?", column) else None for column in columns))
