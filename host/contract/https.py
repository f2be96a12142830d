"""HTTPS in front of a server: what the controller asks for, and what the host holds."""

from dataclasses import dataclass

from .manifest import id_of
from .wire import dump

# The name by which a router asks a server for its own certificate, which no renewal changes.
HOP_NAME = "hop.sparkwright.invalid"
CERTIFICATE_END = "-----END CERTIFICATE-----\n"


@dataclass(frozen=True)
class Https:
    pem: str  # the certificate, its chain and its key
    bind: str
    port: int
    url: str  # at which others reach it

    @property
    def id(self) -> str:
        return id_of(dump(self))


@dataclass(frozen=True)
class HeldHttps:
    id: str  # empty if it has to be set up again
    hop_certificate: str
    plain_port_is_closed: bool


def first_certificate(pem: str) -> str:
    certificate, end, _ = pem.partition(CERTIFICATE_END)
    return certificate + end if end else ""
