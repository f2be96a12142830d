"""The hashes of people's keys. Deploying the inventory to a wiped box lets the same people in."""

from collections.abc import Iterator
from datetime import UTC, datetime

from pyinfra import host, state
from pyinfra.api import FunctionCommand, Host, deploy

from host.contract import paths
from host.contract.roster import Roster, after_deploy, at, key_id, shown, written
from sparkwright import remote
from sparkwright.deploying import run, survey
from sparkwright.deploying.deployment import Deployment
from sparkwright.deploying.share import Share
from sparkwright.deploying.steps import narrator, operation, step
from sparkwright.remote import connections


@deploy("keys")
def apply(deployment: Deployment) -> None:
    revocations_pooled(name="Learn which keys were revoked", _sudo=True)
    named(deployment, name="People's keys", _sudo=True)


@operation
def revocations_pooled() -> Iterator[FunctionCommand]:
    """A host that was down or wiped learns of a revocation from the others, even if the inventory is too old to."""
    run.of(host.state).revoked_keys.update(survey.holdings(host).revoked_keys)
    yield from ()


@operation
def named(deployment: Deployment) -> Iterator[FunctionCommand]:
    held, wanted = _held(host), _wanted(host, deployment)
    if held is None or after_deploy(held, wanted) != held:
        # The host merges again under its lock, since `sparkwright keys` may have run after the survey.
        yield step(lambda host: _tell(host, remote.supervisor(host).set_named_keys(wanted=wanted), wanted))
    elif state.is_executing:
        _tell(host, held, wanted)


def _held(connected: Host) -> Roster | None:
    found = survey.holdings(connected)
    if found.named_keys is None:
        return None
    return Roster(found.named_keys, found.issued_keys, found.revoked_keys, found.key_expiries)


def _wanted(connected: Host, deployment: Deployment) -> Roster:
    target = connections.target_of(connected)
    revoked = {*target.revoked_keys, *run.of(connected.state).revoked_keys}
    return Roster(deployment.settings.keys, list(target.issued_keys), sorted(revoked), dict(target.key_expiries))


def _tell(connected: Host, before: Roster, wanted: Roster) -> None:
    after = at(after_deploy(before, wanted), datetime.now(UTC))
    for line in [*changes(before, after), *departures(wanted, after)]:
        narrator(connected)(line)


def changes(before: Roster, after: Roster) -> Iterator[str]:
    for name, key_hash in after.keys.items():
        expires = after.expiries.get(key_id(key_hash))
        until = f" until {shown(expires)}" if expires else ""
        if name not in before.keys:
            yield f"Let {name} in{until}."
        elif before.keys[name] != key_hash:
            yield f"Replace the key of {name}."
        elif expires != before.expiries.get(key_id(key_hash)):
            yield f"Keep {name} in only{until}."
    yield from (f"Shut {name} out." for name in before.keys if name not in after.keys)


def departures(wanted: Roster, after: Roster) -> Iterator[str]:
    """Where the host does not follow the inventory."""
    for name, key_hash in wanted.keys.items():
        asked, held = (each.expiries.get(key_id(key_hash)) for each in (wanted, after))
        if after.keys.get(name) == key_hash:
            if held and held != asked:
                yield f"The key of {name} still expires at {shown(held)}. Only a new key can last longer."
        elif asked and asked <= written(datetime.now(UTC)):
            yield f"The key of {name} has expired. `sparkwright keys revoke` takes it out of the inventory."
        else:
            yield f"The inventory's key of {name} was revoked, and stays so. Update your checkout, or delete the key."
    for name in after.keys:
        if name not in wanted.keys:
            yield f"{name} stays in, with a key that this inventory has never held. Update your checkout, or revoke it."


def preview(connected: Host, deployment: Deployment) -> Iterator[str]:
    if (held := _held(connected)) is None:
        yield f"Rewrite {paths.NAMED_KEYS}, which is damaged."
    elif (after := after_deploy(held, _wanted(connected, deployment))) != held:
        said = list(changes(held, at(after, datetime.now(UTC))))
        yield from said or ["Record which keys have been issued and revoked."]


SHARE = Share(
    phase="Updating people's keys", preview=preview, made=(paths.NAMED_KEYS, paths.RESTORED_KEYS, paths.USAGE)
)
