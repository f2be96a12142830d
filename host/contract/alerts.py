"""Alerts: what the controller asks for, and what the host remembers of them."""

from dataclasses import dataclass, field

from .manifest import id_of
from .wire import dump

CERTIFICATE_WARNING_DAYS = 14


@dataclass(frozen=True)
class Alerting:
    host: str  # its name in the inventory
    notify: list[str]
    heartbeat_url: str | None
    environment: dict[str, str]  # the proxy
    extra_cas: str
    certificates: dict[str, str]  # when each expires, by the name of the host that shows it

    @property
    def id(self) -> str:
        return id_of(dump(self))


@dataclass(frozen=True)
class Message:
    title: str
    body: str
    kind: str  # as Apprise names them: "failure", "success" or "info"


@dataclass(frozen=True)
class Incident:
    since: str
    subject: str = ""  # another subject makes it another incident
    told: str = ""  # the title of its message, once there is one
    calm_since: str | None = None
    over_after: float = 0  # seconds of calm


@dataclass
class Alerts:
    incidents: dict[str, Incident] = field(default_factory=dict)  # by kind
    waiting: dict[str, list[Message]] = field(default_factory=dict)  # by the id of the receiver's URL


@dataclass(frozen=True)
class Delivery:
    receiver: str  # in words that give no secret away
    arrived: bool
