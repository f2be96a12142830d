"""The hashes of people's keys. Deploying the inventory to a wiped box lets the same people in."""

from collections.abc import Iterator

from pyinfra import host
from pyinfra.api import FunctionCommand, Host, deploy

from host.contract import paths
from sparkwright import remote
from sparkwright.deploying import survey
from sparkwright.deploying.deployment import Deployment
from sparkwright.deploying.share import Share
from sparkwright.deploying.steps import operation, step


@deploy("keys")
def apply(deployment: Deployment) -> None:
    named(deployment.settings.keys, name="People's keys", _sudo=True)


@operation
def named(keys: dict[str, str]) -> Iterator[FunctionCommand]:
    if survey.holdings(host).named_keys != keys:
        yield step(lambda host: remote.supervisor(host).set_named_keys(keys=keys))


def preview(connected: Host, deployment: Deployment) -> Iterator[str]:
    wanted, held = deployment.settings.keys, survey.holdings(connected).named_keys
    if held is None:
        yield f"Rewrite {paths.NAMED_KEYS}, which is damaged."
        return
    yield from (f"Let {name} in." for name in wanted if name not in held)
    yield from (f"Replace the key of {name}." for name in wanted if held.get(name, wanted[name]) != wanted[name])
    yield from (f"Revoke the key of {name}." for name in held if name not in wanted)


SHARE = Share(phase="Updating people's keys", preview=preview, made=(paths.NAMED_KEYS, paths.USAGE))
