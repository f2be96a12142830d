"""The servers that a host has, which may be others than its inventory names."""

from collections.abc import Callable, Collection, Iterable

from pyinfra.api import Host

from host.contract import paths
from host.contract.servers import FURTHER, MAIN, Server
from sparkwright import remote
from sparkwright.errors import ConnectionLost, Failure


def chosen(host: Host, only: Server | None) -> list[Server]:
    """All of them, the main one first, unless `only` names one."""
    if only == MAIN:
        return [MAIN]
    found = [MAIN, *map(Server, remote.shell(host, f"ls {paths.OPT / FURTHER} 2>/dev/null || true").split())]
    return [require(only, found)] if only else found


def require(server: Server, found: Collection[Server]) -> Server:
    if server not in found:
        raise Failure(f"There is no server {server.name}. There are: {', '.join(each.name for each in found)}.")
    return server


def on_each(servers: Iterable[Server], work: Callable[[Server], object]) -> None:
    """One that fails does not keep the others from their turn."""
    failures = []
    for server in servers:
        try:
            work(server)
        except ConnectionLost:
            raise
        except Failure as failure:
            failures.append(failure if server.is_main else Failure(f"Server {server.name}: {failure}"))
    if failures:
        raise failures[0] if len(failures) == 1 else Failure("\n".join(map(str, failures)))
