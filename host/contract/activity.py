"""What a box is doing right now. The supervisor's command `top` prints an Activity each second, as a line of JSON."""

from dataclasses import dataclass, field
from typing import Literal

from .vitals import Gpu

State = Literal["serving", "shut", "starting", "silent", "stopped", "down", "worker"]


@dataclass(frozen=True)
class Request:
    name: str  # of its key
    seconds: float
    waiting: bool = False  # for its first token


@dataclass(frozen=True)
class Counters:
    """They only grow, from one start of the engine to its end."""

    start: str  # systemd's id for it
    at: float  # in seconds since boot
    tokens: float
    first_tokens: float
    first_token_seconds: float  # the sum of their delays
    drafted: float
    accepted: float


@dataclass(frozen=True)
class ServerActivity:
    state: State
    model: str | None = None
    requests: list[Request] = field(default_factory=list)
    counters: Counters | None = None
    cache_use: float | None = None


@dataclass(frozen=True)
class Activity:
    total_memory: int
    available_memory: int
    gpu: Gpu | None
    servers: dict[str, ServerActivity]
