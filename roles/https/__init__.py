"""The certificates of HTTPS: the owner's, which the door shows, and the host's own, by which routers know it."""

from collections.abc import Iterator

from pyinfra import host
from pyinfra.api import Host, deploy

from host.contract import paths
from sparkwright import remote
from sparkwright.deploying import survey
from sparkwright.deploying.deployment import Deployment
from sparkwright.deploying.share import Share
from sparkwright.deploying.steps import operation, step
from sparkwright.inventory.target import Target
from sparkwright.remote import connections


@deploy("https")
def apply(_: Deployment) -> None:
    own_certificate(connections.target_of(host), name="The host's own certificate", _sudo=True)


@operation
def own_certificate(target: Target) -> Iterator[object]:
    """It is made once, so that no renewal of the owner's concerns a router."""
    if target.answers and target.settings.tls_certificate and not survey.of(host)["hop_certificate"]:
        yield step(_make_own_certificate)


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


def _make_own_certificate(connected: Host) -> None:
    from sparkwright.inventory import certificates

    remote.write(connected, paths.HOP_PEM, certificates.new_hop().encode())


SHARE = Share(
    phase="Setting up HTTPS",
    questions={"hop_certificate": f"openssl x509 -in {paths.HOP_PEM}"},
    made=(paths.HTTPS,),
)
