"""An update of the system: what apt would change, what must not be installed, and how far the host has got."""

import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Literal

from .wire import Json

# In their order.
Phase = Literal[
    "baseline",
    "downloading",
    "ready",
    "stopping",
    "installing",
    "flashing",
    "rebooting",
    "starting",
    "verifying",
    "ended",
]
SIMULATED = re.compile(r"^(Inst|Conf|Remv|Purg) (\S+)(?: \[(\S+)\])?(?: \((\S+) ([^)]*)\))?", re.MULTILINE)


@dataclass(frozen=True)
class Change:
    name: str
    old: str | None  # None if it is added
    new: str | None  # None if it is removed
    is_security: bool = False

    def __str__(self) -> str:
        return f"{self.name}: {self.old or 'none'} -> {self.new or 'removed'}"


@dataclass(frozen=True)
class Plan:
    changes: list[Change]
    firmware: list[Change] = field(default_factory=list)  # empty unless it was asked for
    installed: dict[str, str] = field(default_factory=dict)  # each package's version before the update
    held: list[str] = field(default_factory=list)
    kernel: str = ""  # the one that runs
    reboot_is_due: bool = False  # from before this update


@dataclass(frozen=True)
class KnownBad:
    """files/known-bad.yml explains the fields."""

    part: Literal["kernel", "driver", "firmware"]
    matches: list[str]
    fault: str
    remedy: str
    level: Literal["warn", "stop"] = "warn"
    boot_option: str | None = None
    mended_by: dict[str, str] = field(default_factory=dict)

    def covers(self, part: str, version: str) -> bool:
        return part == self.part and any(fnmatchcase(version, pattern) for pattern in self.matches)


@dataclass
class Update:
    by: str  # the same on all nodes of a cluster
    at: str
    changes: list[Change]
    firmware: list[Change] = field(default_factory=list)
    reboots: bool = False
    node: Literal["head", "worker"] | None = None
    phase: Phase = "baseline"
    tries: int = 0  # how often this phase has been begun
    boot_id: str = ""  # of the boot in which the phase before it ended
    failure: str = ""
    reports: dict[str, Json] = field(default_factory=dict)  # of `verify` afterwards, by server
    changed: list[Change] = field(default_factory=list)  # in the end
    way_back: list[str] = field(default_factory=list)  # commands
    lost: list[str] = field(default_factory=list)  # the packages that those do not take back
    follows_a_failure: bool = False  # then the copies that go back from that update are kept
    is_told: bool = False  # a controller has shown how it ended

    @property
    def is_under_way(self) -> bool:
        """A cluster's worker that is ready does nothing until its head says so."""
        return self.phase not in ("ready", "ended")


def simulated(output: str) -> list[Change]:
    """Reads the output of `apt-get --simulate`. A package that is only configured was left half-installed."""
    changes: dict[str, Change] = {}
    for verb, name, old, new, origins in SIMULATED.findall(output):
        earlier = changes.get(name)
        if verb != "Conf":  # to get round a conflict, apt may remove a package and install it again
            changes[name] = Change(name, earlier.old if earlier else old or None, new or None, "-security" in origins)
        elif earlier is None:
            changes[name] = Change(name, new, new)
    return sorted(changes.values(), key=lambda change: change.name)
