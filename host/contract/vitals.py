"""The readings from which a host raises alerts and makes its metrics."""

from dataclasses import dataclass, field
from datetime import datetime

from .replies import Status


@dataclass(frozen=True)
class Gpu:
    """A figure that the driver does not give is None."""

    celsius: float | None
    watts: float | None
    megahertz: float | None
    percent_busy: float | None


@dataclass(frozen=True)
class Vitals:
    now: datetime
    status: Status
    starting: bool  # from its wait for its turn, until the engine's warm-up has ended
    machine: dict[str, str]
    failing_checks: list[str]  # those that failed the last time that `verify` ran them
    available_memory: int
    free_disk: float  # as a share, of the fullest of the disks that hold the kit's files
    gpu: Gpu | None
    silent_seconds: float  # since the engine last generated something
    start_timeout: int  # of the current release
    clock_limit: int | None = None  # spark_gpu_clock_limit, in MHz
    further: dict[str, "Vitals"] = field(default_factory=dict)  # in the main server's, each further one's
