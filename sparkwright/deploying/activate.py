"""Asks a host to activate a release, to cancel that or to stop, and follows along."""

import sys
from contextlib import suppress
from dataclasses import replace

from pyinfra.api import Host

from host.contract.calls import Supervisor
from host.contract.decisions.sharing import order_of_activation
from host.contract.replies import Status, follow
from host.contract.servers import MAIN, Server
from host.contract.state import Activation
from host.contract.wording import Say
from sparkwright import remote
from sparkwright.deploying import lease
from sparkwright.errors import Failure, OlderKit
from sparkwright.remote import servers, status_text


class NotConfirmed(Failure):
    def __init__(self, activation: Activation, status: Status) -> None:
        super().__init__(status_text.failed_activation(activation, status))
        self.serving = status.release if status.healthy else None
        self.was_cancelled = bool(activation.cancelled_by)


def activate_by_hand(host: Host, release_id: str | None, now: bool = False, server: Server = MAIN) -> None:
    servers.chosen(host, server)
    with lease.held(host):
        status = activate(host, release_id, _on_standard_error(host, server), now, server)
    _tell_how_to_connect(host, server, status)


def start_by_hand(host: Host, only: Server | None = None) -> None:
    statuses = remote.supervisor(host).status().of_each

    def start(server: Server) -> None:
        status = statuses[server]
        if status.healthy and status.verified and not status.stopped:
            _tell_how_to_connect(host, server, status)
        elif status.good_releases:
            activate_by_hand(host, status.good_releases[0], server=server)
        else:
            raise Failure("No release has been verified on this host. Run `sparkwright deploy`.")

    largest_first = order_of_activation({server: each.memory_fraction or 0 for server, each in statuses.items()}, {})
    servers.on_each([servers.require(only, statuses)] if only else largest_first, start)


def _tell_how_to_connect(host: Host, server: Server, status: Status) -> None:
    print(f"{server.on(host.name)}: {status_text.how_to_connect(replace(status, servers={}))}")


def activate(host: Host, release_id: str | None, say: Say, now: bool = False, server: Server = MAIN) -> Status:
    """The server's status once the release is confirmed. Without an id, the release before the current one."""
    supervisor, result = remote.supervisor(host, server=server), None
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


def stop(host: Host, say: Say, now: bool, server: Server = MAIN) -> None:
    """The caller holds the lease."""
    supervisor = remote.supervisor(host, server=server)
    supervisor.stop(by=lease.holder())
    with suppress(OlderKit):  # whose stop has ended by now
        if now:
            supervisor.hurry()
        if error := follow(supervisor.watch_stop, say).error:
            raise Failure(error)


def remove(host: Host, server: Server, say: Say, now: bool) -> None:
    """A further server. The caller holds the lease."""
    supervisor = remote.supervisor(host, server=server)
    if supervisor.status().activating:
        supervisor.cancel(by=lease.holder())
        _follow(supervisor, say, now)
    stop(host, say, now, server)
    supervisor.remove()


def stop_by_hand(host: Host, now: bool, only: Server | None = None) -> None:
    def stop_one(server: Server) -> None:
        stop(host, _on_standard_error(host, server), now, server)
        name = server.on(host.name)
        print(f"{name}: Stopped. It stays so, through reboots, until `sparkwright start` or a deploy.")

    with lease.held(host):
        servers.on_each(servers.chosen(host, only), stop_one)


def cancel(host: Host) -> bool:
    """Whether there was an activation to cancel. It takes no lease, since the deploy may hold it."""
    activating = [server for server, status in remote.supervisor(host).status().of_each.items() if status.activating]
    servers.on_each(activating, lambda server: _cancel(host, server))
    return bool(activating)


def _cancel(host: Host, server: Server) -> None:
    supervisor, name = remote.supervisor(host, server=server), server.on(host.name)
    supervisor.cancel(by=lease.holder())
    result, status = follow(supervisor.watch_activation, _on_standard_error(host, server)), supervisor.status()
    if result.outcome == "confirmed":
        raise Failure(f"Release {result.release} passed just before that. `sparkwright rollback` goes back from it.")
    if status.good_releases and not (status.healthy or status.stopped or result.release in status.good_releases[:1]):
        raise NotConfirmed(result, status)
    print(f"{name}: The activation of {result.release} has ended. {status_text.serving(status)}")


def _follow(supervisor: Supervisor, say: Say, now: bool) -> Activation:
    if now:
        with suppress(OlderKit):  # which does not wait for long
            supervisor.hurry()
    return follow(supervisor.watch_activation, say)


def _on_standard_error(host: Host, server: Server = MAIN) -> Say:
    return lambda line: print(f"[{server.on(host.name)}] {line}", file=sys.stderr)
