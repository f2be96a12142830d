"""What the hosts of one deploy know of each other."""

from dataclasses import dataclass, field
from functools import cache

from gevent.lock import Semaphore
from pyinfra.api import State


@dataclass
class Run:
    turn: Semaphore = field(default_factory=Semaphore)  # to activate; --no-wait ignores _serial
    failed_first: str | None = None  # the host whose failed activation holds the others back
    serving: dict[str, str] = field(default_factory=dict)  # "verified" or "unchanged", by host
    fetching: set[str] = field(default_factory=set)  # hosts whose checkpoint job has not been waited for yet
    revoked_keys: set[str] = field(default_factory=set)  # the ids that any host has recorded


@dataclass
class Options:
    """What `sparkwright deploy` tells the roles, past pyinfra's command line."""

    now: bool = False


options = Options()


@cache
def of(_deploy: State) -> Run:
    return Run()
