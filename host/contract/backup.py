"""What a host knows, and the inventory does not."""

from dataclasses import dataclass, field

from .usage import Day
from .wire import Json


@dataclass(frozen=True)
class Backup:
    installation: str = ""  # an id that a wipe changes
    router_installation: str = ""
    owner_keys: list[str] = field(default_factory=list)  # these three hold the lines of a file of keys
    api_keys: list[str] = field(default_factory=list)
    router_keys: list[str] = field(default_factory=list)
    verifications: list[Json] = field(default_factory=list)
    usage: dict[str, Day] = field(default_factory=dict)


@dataclass(frozen=True)
class Restored:
    """How many of each the host lacked."""

    keys: int
    verifications: int
    requests: int
    keys_left_out: int  # that were taken away since, on a host that was not wiped
