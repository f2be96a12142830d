"""Has a deployed host load its own server with `vllm bench serve`, so that no network is in the timings."""

import json
from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from pyinfra.api import Host

from checks.metrics import Metrics
from checks.outcome import quote
from host import bench
from host.supervisor import paths
from sparkwright import KIT, remote
from sparkwright.errors import Failure
from sparkwright.measure.bench.cells import Cell, Measured, Timing

NAME = "vllm bench serve on the host, with random tokens through completions"


def measure(host: Host, cells: Sequence[Cell]) -> Generator[Measured, None, None]:
    remote.shell(host, f"install -D -m 644 /dev/stdin {bench.SCRIPT}", (KIT / "host/bench.py").read_text("utf-8"))
    _call(host, "start", cells=[asdict(cell) for cell in cells])
    try:
        seen = 0
        while seen < len(cells):
            news = _call(host, "watch", seen=seen)
            for result in news["results"]:
                timings = [_checked(Timing(*each), cells[seen]) for each in result["timings"]]
                seen += 1
                yield Measured(result["seconds"], timings, *map(Metrics, result["metrics"]))
            if news["ended"] is not None and seen < len(cells):
                said = quote(" ".join(news["ended"]), 400)
                raise Failure(f"vLLM's benchmark stopped early: {said}. Its output is in {bench.LOG} on the host.")
    finally:
        with suppress(Failure):  # it has ended, or the host is gone
            remote.shell(host, f"systemctl stop {bench.UNIT}")


def _call(host: Host, command: str, **arguments: object) -> Any:
    program = f"PYTHONPATH={paths.PROGRAM} {paths.PYTHON} {bench.SCRIPT}"
    return json.loads(remote.shell(host, f"{program} {command}", json.dumps(arguments)))


def _checked(timing: Timing, cell: Cell) -> Timing:
    """vLLM's benchmark takes a stream for a success even if the engine dies halfway through it."""
    if timing.error or not timing.output_tokens:
        return Timing(error=quote(timing.error or "no reply"))
    if timing.output_tokens < cell.output_tokens:
        return Timing(error=f"a stream broke off after about {timing.output_tokens} of {cell.output_tokens} tokens")
    return timing
