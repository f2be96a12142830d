"""The host's metrics, for Prometheus."""

from collections.abc import Iterator
from pathlib import Path

from pyinfra import host
from pyinfra.api import Host, deploy

from host.contract import paths
from host.contract.metrics import Exporting
from sparkwright import remote
from sparkwright.deploying import survey
from sparkwright.deploying.deployment import Deployment
from sparkwright.deploying.share import Share
from sparkwright.deploying.steps import operation
from sparkwright.inventory import addresses
from sparkwright.inventory.target import Target
from sparkwright.remote import connections

from .. import https
from ..service.optional import OptionalUnit

UNIT = OptionalUnit("the host's metrics", Path(__file__).with_name(paths.METRICS_UNIT))


@deploy("metrics")
def apply(_: Deployment) -> None:
    running(connections.target_of(host), name="Metrics for Prometheus", _sudo=True)


@operation
def running(target: Target) -> Iterator[object]:
    exporting = wanted(target)
    yield from UNIT.converge(
        host,
        exporting.id if exporting else None,
        survey.holdings(host).metrics,
        lambda host: remote.supervisor(host).configure_metrics(exporting=exporting),
    )


def wanted(target: Target) -> Exporting | None:
    settings = target.settings
    if settings.metrics_port is None:
        return None
    return Exporting(
        bind=addresses.bind(settings),
        port=settings.metrics_port,
        needs_a_key=not settings.public_metrics,
        pem=https.pem_of(target),
        certificates=https.expiries(target),
    )


def preview(connected: Host, _: Deployment) -> Iterator[str]:
    exporting = wanted(connections.target_of(connected))
    yield from UNIT.preview(connected, exporting.id if exporting else None, survey.holdings(connected).metrics)


SHARE = Share(phase="Setting up metrics", placed=UNIT.files, preview=preview, made=(paths.METRICS_SETTINGS,))
