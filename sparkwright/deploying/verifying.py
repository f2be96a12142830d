"""Has a host run the checks on its servers, and follows along."""

import sys
from collections.abc import Callable
from functools import partial

from pyinfra.api import Host

from checks import BY_TASK
from host.contract.replies import Status, follow
from host.contract.servers import Server
from host.contract.wire import Json
from sparkwright import remote
from sparkwright.errors import Failure
from sparkwright.remote import servers


def verify(
    host: Host, chosen: Server | None, only: list[str], new_baseline: bool, take: Callable[[str, Json | None], None]
) -> None:
    """`take` gets each server's label: with None as its run begins, and with its report at the end."""
    wanted = dict.fromkeys(servers.chosen(host, chosen), only)
    statuses = remote.supervisor(host).status().of_each if only or new_baseline else {}
    if only:
        wanted = _shared_out(statuses, list(wanted), only)
    keep_baselines = _unnamed_embedders(statuses, chosen)

    def verify_one(server: Server) -> None:
        supervisor, label = remote.supervisor(host, server=server), server.on(host.name)
        take(label, None)
        supervisor.request_verification(only=wanted[server], new_baseline=new_baseline and server not in keep_baselines)
        ended = follow(supervisor.watch_verification, partial(print, f"[{label}]", file=sys.stderr))
        if ended.report is None:
            raise Failure(ended.error)
        take(label, ended.report)

    servers.on_each(wanted, verify_one)


def _unnamed_embedders(statuses: dict[Server, Status], chosen: Server | None) -> list[Server]:
    """A new baseline for a chat model's speed must not accept an embedder's moved vectors along the way."""
    if chosen or len(statuses) == 1:
        return []
    return [server for server, status in statuses.items() if status.task == "embed"]


def _shared_out(statuses: dict[Server, Status], chosen: list[Server], only: list[str]) -> dict[Server, list[str]]:
    """Each server runs those of the checks that its task has."""
    shares = {server: [name for name in only if name in BY_TASK[statuses[server].task]] for server in chosen}
    for name in only:
        if not any(name in share for share in shares.values()):
            raise Failure(
                f"The check {name} is for another task than that of {' or '.join(each.name for each in chosen)}."
            )
    return {server: share for server, share in shares.items() if share}
