"""Asks a host to activate a release, to cancel that or to stop, and follows along."""

import sys
from contextlib import suppress

from pyinfra.api import Host

from host.contract.calls import Supervisor
from host.contract.replies import Status, follow
from host.contract.state import Activation
from host.contract.wording import Say
from sparkwright import remote
from sparkwright.deploying import lease
from sparkwright.errors import Failure, OlderKit
from sparkwright.remote import status_text


class NotConfirmed(Failure):
    def __init__(self, activation: Activation, status: Status) -> None:
        super().__init__(status_text.failed_activation(activation, status))
        self.serving = status.release if status.healthy else None


def activate_by_hand(host: Host, release_id: str | None, now: bool = False) -> None:
    with lease.held(host):
        status = activate(host, release_id, _on_standard_error(host), now)
    print(f"{host.name}: {status_text.how_to_connect(status)}")


def start_by_hand(host: Host) -> None:
    status = remote.supervisor(host).status()
    if status.healthy and status.verified and not status.stopped:
        print(f"{host.name}: {status_text.how_to_connect(status)}")
    elif status.good_releases:
        activate_by_hand(host, status.good_releases[0])
    else:
        raise Failure("No release has been verified on this host. Run `sparkwright deploy`.")


def activate(host: Host, release_id: str | None, say: Say, now: bool = False) -> Status:
    """The host's status once the release is confirmed. Without an id, the release before the current one."""
    supervisor, result = remote.supervisor(host), None
    status = supervisor.status()
    # A rollback follows only a rollback. The host refuses it during any other activation.
    if status.activating and status.activations[-1].trial:  # we hold the lease, so their controller is gone
        say("Waiting for the host to come back from the trials of `sparkwright tune`")
        _follow(supervisor, say, now)
    elif status.activating and (release_id or status.activations[-1].leaves):
        say(f"Following the activation of {status.activating}, which is already under way")
        result = _follow(supervisor, say, now)
    if result is None or release_id not in (None, result.release):
        supervisor.request_activation(release_id=release_id, by=lease.holder())
        result = _follow(supervisor, say, now)
    if result.outcome != "confirmed":
        raise NotConfirmed(result, supervisor.status())
    return supervisor.status()


def stop(host: Host, say: Say, now: bool) -> None:
    """The caller holds the lease."""
    supervisor = remote.supervisor(host)
    supervisor.stop(by=lease.holder())
    with suppress(OlderKit):  # whose stop has ended by now
        if now:
            supervisor.hurry()
        if error := follow(supervisor.watch_stop, say).error:
            raise Failure(error)


def stop_by_hand(host: Host, now: bool) -> None:
    with lease.held(host):
        stop(host, _on_standard_error(host), now)
    print(f"{host.name}: Stopped. It stays so, through reboots, until `sparkwright start` or a deploy.")


def cancel(host: Host) -> bool:
    """Whether there was an activation to cancel. It takes no lease, since the deploy may hold it."""
    supervisor = remote.supervisor(host)
    if not supervisor.status().activating:
        return False
    supervisor.cancel(by=lease.holder())
    result, status = follow(supervisor.watch_activation, _on_standard_error(host)), supervisor.status()
    if result.outcome == "confirmed":
        raise Failure(f"Release {result.release} passed just before that. `sparkwright rollback` goes back from it.")
    if status.good_releases and not (status.healthy or status.stopped or result.release in status.good_releases[:1]):
        raise NotConfirmed(result, status)
    print(f"{host.name}: The activation of {result.release} has ended. {status_text.serving(status)}")
    return True


def _follow(supervisor: Supervisor, say: Say, now: bool) -> Activation:
    if now:
        with suppress(OlderKit):  # which does not wait for long
            supervisor.hurry()
    return follow(supervisor.watch_activation, say)


def _on_standard_error(host: Host) -> Say:
    return lambda line: print(f"[{host.name}] {line}", file=sys.stderr)
