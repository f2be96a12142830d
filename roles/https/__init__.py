"""HTTPS with the owner's certificate, on HAProxy in front of the server."""

from collections.abc import Iterator
from pathlib import Path

from pyinfra import host
from pyinfra.api import Host, deploy

from host.contract import paths
from host.contract.https import Https
from sparkwright import remote
from sparkwright.deploying import survey
from sparkwright.deploying.deployment import Deployment
from sparkwright.deploying.share import Share
from sparkwright.deploying.steps import operation, step
from sparkwright.inventory import addresses
from sparkwright.inventory.target import Target
from sparkwright.remote import connections

from ..base import packages
from ..service.optional import OptionalUnit

UNIT = OptionalUnit("HTTPS", Path(__file__).with_name(paths.HTTPS_UNIT))
PACKAGES = ["haproxy"]


@deploy("https")
def apply(_: Deployment) -> None:
    target = connections.target_of(host)
    new_way_open(target, name="HTTPS", _sudo=True)
    if not target.routers:
        old_way_closed(target, name="Close the way in that is no longer wanted", _sudo=True)


@operation
def new_way_open(target: Target) -> Iterator[object]:
    held = survey.holdings(host).https
    if https := wanted(target):
        yield from packages.for_a_feature(target.settings, PACKAGES)
        yield from UNIT.converge(host, https.id, held.id if held else None, lambda host: _configure(host, https))
    elif held and held.plain_port_is_closed:
        yield step(lambda host: remote.supervisor(host).close_plain_port(closed=False))


@operation
def old_way_closed(target: Target) -> Iterator[object]:
    yield from closing_the_old_way(target)


def closing_the_old_way(target: Target) -> Iterator[object]:
    """Behind a router, the router's role does this, once the router has moved to the new way."""
    if not target.serves:
        return
    held = survey.holdings(host).https
    if wanted(target) is None:
        yield from UNIT.converge(host, None, held.id if held else None, lambda host: _configure(host, None))
    elif not (held and held.plain_port_is_closed):
        yield step(lambda host: remote.supervisor(host).close_plain_port(closed=True))


def wanted(target: Target) -> Https | None:
    settings = target.settings
    if not (target.answers and (pem := pem_of(target))):
        return None
    return Https(pem, addresses.bind(settings), settings.tls_port, addresses.https_url(target, settings.tls_port))


def pem_of(target: Target) -> str | None:
    if not (target.settings.tls_certificate and target.settings.tls_key):
        return None
    from sparkwright.inventory import certificates

    return certificates.pem(target.settings.tls_certificate, target.settings.tls_key)


def expiries(target: Target) -> dict[str, str]:
    """Of the certificates that this host watches, by the name of the host that shows each."""
    own = target.settings.tls_certificate
    if not (watched := {**({target.name: own} if own and target.answers else {}), **target.routers_certificates}):
        return {}
    from sparkwright.inventory import certificates

    return {name: certificates.expiry(path).isoformat() for name, path in watched.items()}


def _configure(connected: Host, https: Https | None) -> None:
    from sparkwright.inventory import certificates

    remote.supervisor(connected).configure_https(https=https, spare_hop=certificates.new_hop())


def preview(connected: Host, _: Deployment) -> Iterator[str]:
    target, held = connections.target_of(connected), survey.holdings(connected).https
    https = wanted(target)
    yield from packages.preview(connected, PACKAGES if https else [])
    yield from UNIT.preview(connected, https.id if https else None, held.id if held else None)
    if https and not (held and held.plain_port_is_closed) and not target.settings.bind.is_loopback:
        yield f"Close the plain port, {target.settings.port}, to other hosts."


SHARE = Share(phase="Setting up HTTPS", placed=UNIT.files, preview=preview, made=(paths.HTTPS,))
