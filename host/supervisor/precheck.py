"""All that can be found wrong with a release while the old one still serves."""

import shutil
import socket
from dataclasses import replace

from . import compiling, engine, forecast, memory, paths, release, weights
from .errors import Problem
from .progress import Say


def precheck(candidate: release.Release, say: Say) -> None:
    if not release.intact(candidate.id):
        raise Problem(f"Files in {candidate.folder} were changed by hand. Deploy its settings again to restore them.")
    if not (candidate.bin / "vllm").exists():
        raise Problem(f"Its runtime, {candidate.bin.parent}, is gone. Deploy its settings again to reinstall it.")
    if shutil.disk_usage(paths.VAR).free < memory.GIB:
        raise Problem(f"The disk of {paths.VAR} is full, and a start needs 1 GiB for its caches. Free some space.")
    serving = release.load(now[0]) if (now := engine.running()) else None
    _fits(candidate.demand, serving)
    if serving is None or serving.port != candidate.port:
        _can_listen(candidate.bind, candidate.port)
    elif serving.bind != candidate.bind:
        _can_listen(candidate.bind, 0)
    weights.verify(candidate.checkpoint)
    if expected := forecast.ask(candidate, say):
        say(str(expected))
        _fits(replace(candidate.demand, weight_bytes=expected.weight_bytes, cache_bytes=expected.cache_bytes), serving)
        compiling.ahead_of_the_start(candidate, expected.builds, say)


def _fits(demand: memory.Demand, serving: release.Release | None) -> None:
    total, available = memory.total_and_available()
    returning = serving.demand.need(total) if serving else 0
    if refusal := demand.refusal(total, min(total, available + returning)):
        raise Problem(refusal)


def _can_listen(address: str, port: int) -> None:
    try:
        socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET).close()
    except OSError as error:
        raise Problem(f"Cannot listen there: {error.strerror}. Change spark_bind or spark_port.") from error
