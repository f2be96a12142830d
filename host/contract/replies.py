"""What the host answers. `sparkwright status --json` prints a Status, so its fields are public."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar

from .door import Position
from .manifest import Checkpoint
from .servers import MAIN, Server
from .state import Activation, Crash, Event, Stop, Verdict
from .tasks import Task
from .usage import Counts
from .wire import Json
from .wording import Say

T = TypeVar("T")


@dataclass(frozen=True)
class Summary:
    """One run of `sparkwright verify`."""

    at: str
    passed: bool
    failures: list[str]
    ran_on: dict[str, str]
    speed: Json | None
    only: list[str] = field(default_factory=list)  # the names given to --only
    covered: list[str] = field(default_factory=list)  # the checks that ran, and were not skipped


@dataclass(frozen=True)
class Status:
    release: str | None
    url: str | None
    model: str | None
    engine: str  # the state of its unit
    starts_at_boot: bool
    healthy: bool
    node: str | None  # in a cluster, "head" at rank 0 and "worker" at the others
    routed: bool
    ready: bool
    verified: bool
    unverified_because: str | None
    verdict: Verdict | None
    last_verification: Summary | None
    stopped: Stop | None
    good_releases: list[str]
    blocked_releases: list[str]
    activating: str | None
    activations: list[Activation]
    events: list[Event]
    crashes: list[Crash] = field(default_factory=list)
    down_because: str | None = None  # the cause and the remedy, unless it is healthy
    network_url: str | None = None  # at which others reach it; none while it listens on loopback alone
    https_problem: str | None = None
    named_keys: list[str] = field(default_factory=list)
    refuses_named_keys: bool = False  # the release is from a kit that knew none
    rejected_releases: list[str] = field(default_factory=list)  # rolled back from, so they never start by themselves
    fallback_because: str | None = None  # the cause and the remedy, if an earlier release runs in the last one's place
    door: Position | None = None  # None on a cluster's worker, and while an engine from before the door runs
    door_problem: str | None = None  # why people do not reach an engine that is healthy, and the remedy
    engine_url: str | None = None  # past the door
    updating: str | None = None  # the phase of an update of the system that is under way
    task: Task = "chat"
    memory_fraction: float | None = None
    rank: int | None = None
    nodes: int = 1  # that serve the release together
    servers: dict[str, "Status"] = field(default_factory=dict)  # in the main server's, each further one's

    @property
    def of_each(self) -> dict[Server, "Status"]:
        """From the main server's status, which comes first."""
        return {MAIN: replace(self, servers={})} | {Server(name): status for name, status in self.servers.items()}


@dataclass(frozen=True)
class Link:
    """A node's view of its cluster. The addresses are empty on a host that was never in one."""

    address: str = ""
    others: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Holdings:
    """The supervisor's share of the survey. The defaults describe a host that has none yet."""

    tools: str | None = None  # the id of their lock
    runtimes: list[str] = field(default_factory=list)
    wheel_source: str | None = None  # an id, since it may hold credentials
    checkpoint: Checkpoint | None = None
    dimensions: dict[str, int] = field(default_factory=dict)  # the whole numbers of its config.json
    intact_releases: list[str] = field(default_factory=list)
    status: Status | None = None
    prunable: bool = False
    link: Link = field(default_factory=Link)
    router_key_ids: list[str] = field(default_factory=list)
    named_keys: dict[str, str] | None = field(default_factory=dict)  # None if their file is damaged
    issued_keys: list[str] = field(default_factory=list)  # these three as in a Roster
    revoked_keys: list[str] = field(default_factory=list)
    key_expiries: dict[str, str] = field(default_factory=dict)
    alerts: str | None = None  # the id of its settings, since they hold secrets
    metrics: str | None = None  # likewise


@dataclass(frozen=True)
class Description:
    """What `plan` compares a release with."""

    edited: list[str]
    checkpoint: Checkpoint | None
    secrets: str  # an id, since the values of the user's own variables stay on the host
    settings: Json
    template: str
    drafter: Checkpoint | None = None
    engine: str | None = None  # the engine id of the releases that the running engine could take up


@dataclass(frozen=True)
class News(Generic[T]):
    """The new lines of some long work, and its result once it has ended."""

    lines: list[str]
    result: T | None


def follow(watch: Callable[..., News[T]], say: Say) -> T:
    """Says each line of a supervisor's long work, and returns its result."""
    seen = 0
    while True:
        news = watch(seen=seen)
        for line in news.lines:
            say(line)
        seen += len(news.lines)
        if news.result is not None:
            return news.result


@dataclass(frozen=True)
class Ending:
    error: str | None = None
    report: Json | None = None


@dataclass(frozen=True)
class Log:
    lines: list[str]
    cursor: str | None  # to go on from


@dataclass(frozen=True)
class WorkerReport:
    joined: str | None  # systemd's id of the head's start that the worker's engine belongs to
    blocked: list[str]
    unverified: str | None
    needs_a_gate: bool = False  # its system has been updated


@dataclass(frozen=True)
class Admission:
    """What a new key's hand-out says of the server."""

    status: Status
    context_length: int | None


@dataclass(frozen=True)
class Usage:
    days: dict[str, dict[str, Counts]]  # by day, and then by name
    is_kept: bool = True  # always so, but older kits require the field
    models: dict[str, dict[str, Counts]] = field(default_factory=dict)  # the same days' sums, by model and then by name
