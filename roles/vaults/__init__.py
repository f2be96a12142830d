"""Stops a deploy that could not open a vault from taking away what that vault may have set."""

from collections.abc import Iterable, Iterator

from pyinfra import host
from pyinfra.api import FunctionCommand, Host, deploy

from host.contract.replies import Holdings
from host.contract.roster import Roster, after_deploy
from sparkwright.deploying import survey
from sparkwright.deploying.deployment import Deployment
from sparkwright.deploying.share import Share
from sparkwright.deploying.steps import operation
from sparkwright.errors import Failure
from sparkwright.inventory.ansible_process import GIVE_PASSWORD
from sparkwright.inventory.target import Target
from sparkwright.remote import connections


@deploy("vaults")
def apply(_: Deployment) -> None:
    unneeded(name="Check that no locked vault is needed", _sudo=True)


@operation
def unneeded() -> Iterator[FunctionCommand]:
    _require_no_loss(host)
    yield from ()


def _require_no_loss(connected: Host) -> None:
    target = connections.target_of(connected)
    if target.locked_vaults:
        speaks_https = bool(survey.of(connected)["server_speaks_https"])
        refuse_losses(target, losses(target, survey.holdings(connected), speaks_https))


def refuse_losses(target: Target, found: Iterable[str]) -> None:
    if target.locked_vaults and (lost := ", and ".join(found)):
        vaults = " or ".join(map(str, target.locked_vaults))
        raise Failure(f"Without what {vaults} may hold, this deploy would {lost}. {GIVE_PASSWORD}.")


def losses(target: Target, held: Holdings, speaks_https: bool) -> Iterator[str]:
    settings = target.settings
    if held.alerts is not None and not (settings.notify or settings.heartbeat_url):
        yield "turn off alerts"
    if speaks_https and not settings.tls_certificate:
        yield "turn off HTTPS"
    if held.metrics is not None and not settings.metrics_port:
        yield "turn off metrics"
    before = Roster(held.named_keys or {}, held.issued_keys, held.revoked_keys)
    if names := before.keys.keys() - after_deploy(before, Roster(settings.keys, list(target.issued_keys))).keys.keys():
        yield f"shut out {', '.join(sorted(names))}"


def preview(connected: Host, _: Deployment) -> list[str]:
    _require_no_loss(connected)
    return []


SHARE = Share(phase="Checking the vaults", preview=preview)
