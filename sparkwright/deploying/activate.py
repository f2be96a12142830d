"""Asks a host to activate a release, and follows along. Upgrade and rollback both come here."""

import sys

from pyinfra.api import Host

from host.contract.replies import Status, follow
from host.contract.state import Activation
from host.contract.wording import Say
from sparkwright import remote
from sparkwright.deploying import lease
from sparkwright.errors import Failure
from sparkwright.remote import wording


class NotConfirmed(Failure):
    def __init__(self, activation: Activation, status: Status) -> None:
        super().__init__(wording.failed_activation(activation, status))
        self.serving = status.release if status.healthy else None


def activate_by_hand(host: Host, release_id: str | None) -> None:
    with lease.held(host):
        status = activate(host, release_id, lambda line: print(f"[{host.name}] {line}", file=sys.stderr))
    print(f"{host.name}: {wording.how_to_connect(status)}")


def activate(host: Host, release_id: str | None, say: Say) -> Status:
    """The host's status once the release is confirmed. Without an id, the release before the current one."""
    supervisor, result = remote.supervisor(host), None
    status = supervisor.status()
    # A rollback follows only a rollback. The host refuses it during any other activation.
    if status.activating and status.activations[-1].trial:  # we hold the lease, so their controller is gone
        say("Waiting for the host to come back from the trials of `sparkwright tune`")
        follow(supervisor.watch_activation, say)
    elif status.activating and (release_id or status.activations[-1].leaves):
        say(f"Following the activation of {status.activating}, which is already under way")
        result = follow(supervisor.watch_activation, say)
    if result is None or release_id not in (None, result.release):
        supervisor.request_activation(release_id=release_id, by=lease.holder())
        result = follow(supervisor.watch_activation, say)
    if result.outcome != "confirmed":
        raise NotConfirmed(result, supervisor.status())
    return supervisor.status()
