"""Has a deployed host load its own server with `vllm bench serve`, so that no network is in the timings."""

import json
from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import cache

from pyinfra.api import Host

from checks.metrics import Metrics
from checks.outcome import Json, quote
from host.contract import paths
from host.contract.calls import BENCH_RESULT, Supervisor
from host.contract.secrecy import masked
from sparkwright import remote
from sparkwright.errors import Failure
from sparkwright.measure.bench.cells import Cell, Measured, Timing
from sparkwright.remote import program

PROGRAM = paths.RUN / "bench.pyz"  # this kit's own, since the host's supervisor may be an earlier one
NAME = "vllm bench serve on the host, with random tokens through completions"


def settings_of(host: Host, release_id: str) -> Json:
    """What the inventory said when the release was placed."""
    stored = _supervisor(host).describe_release(release_id=release_id).settings
    return stored | {"spark_extra_args": masked(stored.get("spark_extra_args", []))}  # once stored in clear


@cache
def _supervisor(host: Host) -> Supervisor:
    program.upload(host, PROGRAM)
    return remote.supervisor(host, PROGRAM)


def measure(host: Host, cells: Sequence[Cell]) -> Generator[Measured, None, None]:
    supervisor = _supervisor(host)
    supervisor.start_bench(cells=[asdict(cell) for cell in cells])
    lines: list[str] = []
    waiting = list(cells)
    try:
        while waiting:
            news = supervisor.watch_bench(seen=len(lines))
            lines += news.lines
            for line in (line for line in news.lines if line.startswith(BENCH_RESULT)):
                result, cell = json.loads(line.removeprefix(BENCH_RESULT)), waiting.pop(0)
                timings = [_checked(Timing(*each), cell) for each in result["timings"]]
                yield Measured(result["seconds"], timings, *map(Metrics, result["metrics"]))
            if news.result and waiting:
                said = quote(" ".join([line for line in lines if not line.startswith(BENCH_RESULT)][-3:]), 400)
                raise Failure(f"vLLM's benchmark stopped early: {said}. The host's {paths.BENCH_LOG} has its output.")
    finally:
        with suppress(Failure):  # it has ended, or the host is gone
            remote.shell(host, f"systemctl stop {paths.BENCH_UNIT}")


def _checked(timing: Timing, cell: Cell) -> Timing:
    """vLLM's benchmark takes a stream for a success even if the engine dies halfway through it."""
    if timing.error or not timing.output_tokens:
        return Timing(error=quote(timing.error or "no reply"))
    if timing.output_tokens < cell.output_tokens:
        return Timing(error=f"a stream broke off after about {timing.output_tokens} of {cell.output_tokens} tokens")
    return timing
