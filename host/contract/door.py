"""The door, which is the HAProxy in front of a host's servers: what the supervisor knows of it."""

from dataclasses import dataclass
from typing import Literal

Position = Literal["open", "shut", "stopped"]  # requests pass, wait, or are told that the server was stopped
# The name by which a router asks a server for its own certificate, which no renewal changes.
HOP_NAME = "hop.sparkwright.invalid"
CERTIFICATE_END = "-----END CERTIFICATE-----\n"
LOOPBACK = {"0.0.0.0": "127.0.0.1", "::": "::1"}


@dataclass(frozen=True)
class Https:
    certificate: str
    bind: str
    port: int
    url: str  # at which others reach it


@dataclass(frozen=True)
class Door:
    bind: str
    port: int
    drain_seconds: int
    https: Https | None
    memory_bytes: int = 0  # the most that its buffers take, where they are large enough to count

    @property
    def url(self) -> str:
        return local_url(self.bind, self.port)


def local_url(bind: str, port: int) -> str:
    """Where the host itself reaches what listens there."""
    address = LOOPBACK.get(bind, bind)
    return f"http://{f'[{address}]' if ':' in address else address}:{port}"


def first_certificate(pem: str) -> str:
    certificate, end, _ = pem.partition(CERTIFICATE_END)
    return certificate + end if end else ""
