"""From a host's readings of the last minute to the figures that `top` shows. `--json` prints these as they are."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from host.contract.activity import Activity, Counters, Request, ServerActivity, State
from host.contract.vitals import Gpu

HISTORY = 60  # rates, one a second


@dataclass(frozen=True)
class Requests:
    running: int
    waiting: int
    longest_seconds: float


@dataclass(frozen=True)
class ServerFigures:
    state: State
    model: str | None
    running: int
    waiting: int
    names: dict[str, Requests]
    tokens_per_second: float | None
    history: list[float | None]  # of that rate, oldest first; None where the engine did not answer
    first_token_seconds: float | None  # the mean over that history, like the next
    draft_acceptance: float | None
    cache_use: float | None


@dataclass(frozen=True)
class HostFigures:
    problem: str | None = None  # why it cannot be read
    total_memory: int | None = None
    available_memory: int | None = None
    gpu: Gpu | None = None
    servers: dict[str, ServerFigures] = field(default_factory=dict)


def of(readings: Sequence[Activity]) -> HostFigures:
    now, absent = readings[-1], ServerActivity("down")
    servers = {name: _of_server([each.servers.get(name, absent) for each in readings]) for name in now.servers}
    return HostFigures(None, now.total_memory, now.available_memory, now.gpu, servers)


def _of_server(readings: list[ServerActivity]) -> ServerFigures:
    now, steps = readings[-1], [_growth(before.counters, after.counters) for before, after in pairwise(readings)]
    history = [round(step["tokens"] / step["at"], 1) if step else None for step in steps]

    def ratio(part: str, whole: str) -> float | None:
        total = sum(step[whole] for step in steps if step)
        return round(sum(step[part] for step in steps if step) / total, 4) if total else None

    names = sorted({each.name for each in now.requests})
    everyone = _counted(now.requests)
    return ServerFigures(
        state=now.state,
        model=now.model,
        running=everyone.running,
        waiting=everyone.waiting,
        names={name: _counted([each for each in now.requests if each.name == name]) for name in names},
        tokens_per_second=history[-1] if history else None,
        history=history,
        first_token_seconds=ratio("first_token_seconds", "first_tokens"),
        draft_acceptance=ratio("accepted", "drafted"),
        cache_use=now.cache_use,
    )


def _growth(before: Counters | None, after: Counters | None) -> dict[str, float]:
    """Of each counter, and of the time. Empty unless both are from one start of the engine."""
    if not (before and after and before.start == after.start):
        return {}
    return {name: value - getattr(before, name) for name, value in vars(after).items() if name != "start"}


def _counted(requests: list[Request]) -> Requests:
    waiting = sum(each.waiting for each in requests)
    return Requests(len(requests) - waiting, waiting, round(max((each.seconds for each in requests), default=0), 1))
