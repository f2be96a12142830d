"""Has the host tell its owner of trouble, through Apprise, and fetch the heartbeat's URL while it answers."""

from collections.abc import Iterator
from pathlib import Path

from pyinfra import host
from pyinfra.api import Host, deploy

from host.contract import paths
from host.contract.alerts import Alerting
from sparkwright import remote
from sparkwright.deploying import survey
from sparkwright.deploying.deployment import Deployment
from sparkwright.deploying.share import Share
from sparkwright.deploying.steps import operation
from sparkwright.inventory.target import Target
from sparkwright.remote import connections, network

from .. import https
from ..base import packages
from ..service.optional import OptionalUnit

UNIT = OptionalUnit("alerts", Path(__file__).with_name(paths.ALERTS_UNIT))


@deploy("alerts")
def apply(_: Deployment) -> None:
    running(connections.target_of(host), name="Alerts and the heartbeat", _sudo=True)


@operation
def running(target: Target) -> Iterator[object]:
    alerting = wanted(target)
    yield from packages.for_a_feature(target.settings, _packages(target))
    yield from UNIT.converge(
        host,
        alerting.id if alerting else None,
        survey.holdings(host).alerts,
        lambda host: remote.supervisor(host).configure_alerts(alerting=alerting),
    )


def wanted(target: Target) -> Alerting | None:
    settings = target.settings
    if not (settings.notify or settings.heartbeat_url):
        return None
    proxy = {name: value for name, value in network.environment(settings).items() if name.endswith("_proxy")}
    return Alerting(
        host=target.name,
        notify=[url.get_secret_value() for url in settings.notify],
        heartbeat_url=settings.heartbeat_url.get_secret_value() if settings.heartbeat_url else None,
        environment=proxy | {"no_proxy": ",".join(["localhost", "127.0.0.1", *settings.no_proxy])},
        extra_cas=network.extra_cas(settings),
        certificates=https.expiries(target),
    )


def _packages(target: Target) -> list[str]:
    return ["apprise"] if target.settings.notify else []


def preview(connected: Host, _: Deployment) -> Iterator[str]:
    alerting = wanted(target := connections.target_of(connected))
    yield from packages.preview(connected, _packages(target))
    yield from UNIT.preview(connected, alerting.id if alerting else None, survey.holdings(connected).alerts)


SHARE = Share(
    phase="Setting up alerts", placed=UNIT.files, preview=preview, made=(paths.ALERTS_SETTINGS, paths.ALERTS_STATE)
)
