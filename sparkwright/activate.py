"""Asks a host to activate a release, and follows along. Upgrade and rollback both come here."""

import sys
from collections.abc import Callable
from typing import Any

from pyinfra.api import Host

from sparkwright import lease, remote, wording
from sparkwright.errors import Failure


class NotConfirmed(Failure):
    def __init__(self, activation: dict[str, Any], status: dict[str, Any]) -> None:
        super().__init__(wording.failed_activation(activation, status))
        self.serving = status["release"] if status["healthy"] else None


def activate_by_hand(host: Host, release_id: str | None) -> None:
    with lease.held(host):
        status = activate(host, release_id, lambda line: print(f"[{host.name}] {line}", file=sys.stderr))
    print(f"{host.name}: {wording.how_to_connect(status)}")


def activate(host: Host, release_id: str | None, say: Callable[[str], None]) -> dict[str, Any]:
    """The host's status once the release is confirmed. Without an id, the release before the current one."""
    result = None
    if running := remote.supervisor(host, "status")["activating"]:
        say(f"Following the activation of {running}, which is already under way")
        result = remote.follow(host, say, "watch-activation")
    if result is None or release_id not in (None, result["release"]):
        remote.supervisor(host, "request-activation", release_id=release_id, by=lease.holder())
        result = remote.follow(host, say, "watch-activation")
    status: dict[str, Any] = remote.supervisor(host, "status")
    if result["outcome"] != "confirmed":
        raise NotConfirmed(result, status)
    return status
