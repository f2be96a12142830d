"""Where other people reach a host."""

from contextlib import suppress
from dataclasses import replace
from ipaddress import ip_address
from urllib.parse import urlsplit

from host.contract import door
from host.contract.replies import Status
from sparkwright.inventory.target import LOCAL, Target
from sparkwright.settings import Settings


def bind(settings: Settings) -> str:
    """HTTPS is for the network, so it does not share the plain port's loopback."""
    return "0.0.0.0" if settings.tls_certificate and settings.bind.is_loopback else str(settings.bind)


def local_url(settings: Settings, port: int | None = None) -> str:
    """Where the host itself reaches its door, or its router on `port`."""
    return door.local_url(str(settings.bind), port or settings.port)


def https_url(target: Target, port: int) -> str:
    """With a name for which the certificate holds."""
    from . import certificates

    assert target.settings.tls_certificate
    held = [name.lower() for name in certificates.names(target.settings.tls_certificate)]
    ours = [name.lower() for name in (target.settings.address, _ssh_name(target), target.name) if name]
    covered = [name for name in ours if name in held or f"*.{name.partition('.')[2]}" in held]
    spelt_out = [name.replace("*", target.name.lower()) for name in held]
    namesakes = [name for name in spelt_out if name.partition(".")[0] in ours]
    return _url("https", [*covered, *namesakes, *spelt_out, *ours][0], port)


def from_inventory(target: Target, port: int) -> str | None:
    """None while it listens on loopback alone."""
    settings = target.settings
    if settings.tls_certificate:
        return https_url(target, port)
    if settings.bind.is_loopback:
        return None
    own_name = "127.0.0.1" if target.name == LOCAL else _ssh_name(target)
    guess = own_name if settings.bind.is_unspecified else str(settings.bind)
    return _url("http", settings.address or guess, port)


def completed(status: Status, target: Target) -> Status:
    """A host that listens everywhere can only guess its address, and the inventory may know one that works."""
    local = urlsplit(status.url or "")
    is_a_guess = status.network_url != status.url and str(status.network_url).startswith("http:")
    name = target.settings.address or _ssh_name(target)
    if is_a_guess and local.port and (target.settings.address or _means_the_same_to_others(name)):
        return replace(status, network_url=_url("http", name, local.port))
    return status


def is_loopback(name: str) -> bool:
    with suppress(ValueError):
        return ip_address(name).is_loopback
    return name.partition(".")[0] == "localhost"


def _ssh_name(target: Target) -> str:
    return str(target.connection.get("ssh_hostname", target.name))


def _means_the_same_to_others(name: str) -> bool:
    """Unlike loopback, or an alias from ~/.ssh/config."""
    return ("." in name or ":" in name) and not is_loopback(name)


def _url(scheme: str, name: str, port: int) -> str:
    return f"{scheme}://{f'[{name}]' if ':' in name else name}:{port}"
