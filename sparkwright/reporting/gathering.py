"""Reads all that a report needs from a host, as far as the host allows."""

import getpass
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from host.contract.replies import Status
from sparkwright import remote
from sparkwright.deploying.survey import Readings
from sparkwright.errors import Failure
from sparkwright.inventory.target import Target
from sparkwright.release import sources
from sparkwright.remote import connections
from sparkwright.roles import preflight

from . import privacy

READINGS = Path(__file__).with_name("readings.sh")


@dataclass
class Gathered:
    target: Target
    readings: Readings | None = None
    findings: list[preflight.Finding] = field(default_factory=list)
    status: Status | None = None
    problems: list[str] = field(default_factory=list)

    @property
    def names(self) -> Iterator[str]:
        """Of people, and of the hosts and models that may be named after them."""
        yield from (getpass.getuser(), socket.gethostname(), *self.target.routers)
        for each in self.target.cluster or [self.target]:
            yield from (each.name, each.listed_as, each.settings.address or "", *each.settings.keys)
            yield from (str(each.connection.get(name) or "") for name in ("ssh_user", "ssh_hostname"))
        own_models = (each for each in sources.of(self.target.settings) if not (each.pinned or each.is_directory))
        yield from (each.model.partition("/")[0] for each in own_models)
        yield from (self.readings["hostname"], self.readings["accounts"]) if self.readings else ()
        yield from self.status.named_keys if self.status else ()

    @property
    def secrets(self) -> Iterator[str]:
        yield from privacy.secrets_in(self.target.settings)
        yield from (str(value) for name, value in self.target.connection.items() if name.endswith("password"))


def gather(target: Target) -> Gathered:
    found = Gathered(target)
    with _noting_a_failure(found, "The host"), connections.connected(target) as host:
        found.readings = preflight.read(host, preflight.UPKEEP, READINGS)
        with _noting_a_failure(found, "The doctor's findings"):
            found.findings = preflight.diagnose(host, found.readings)
        with _noting_a_failure(found, "The status"):
            found.status = remote.supervisor(host).status()
    return found


@contextmanager
def _noting_a_failure(found: Gathered, part: str) -> Iterator[None]:
    try:
        yield
    except Failure as failure:
        found.problems.append(f"{part}: {failure}")
