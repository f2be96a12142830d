"""Reaches a host's server from this machine, through the SSH connection that is already open."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from pyinfra.api import Host

from host.contract.replies import Status
from host.contract.servers import MAIN, Server
from sparkwright import remote
from sparkwright.errors import Failure
from sparkwright.ports import free_port
from sparkwright.remote import servers, status_text
from sparkwright.ssh.connector import master_of


class PortTaken(Failure):
    pass


@dataclass(frozen=True)
class Api:
    base_url: str
    api_key: str = field(repr=False)
    model: str
    is_open: Callable[[], bool] = field(repr=False, default=lambda: True)
    statuses: Mapping[Server, Status] = field(default_factory=dict)  # of the servers that answer there


@contextmanager
def opened(host: Host, port: int = 0, past_the_door: bool = False, only: Server | None = None) -> Iterator[Api]:
    """Listens on this machine's loopback; port 0 takes any that is free. @local needs no tunnel."""
    statuses = remote.supervisor(host).status().of_each
    if only:
        statuses = {only: statuses[servers.require(only, statuses)]}
    status, path = statuses[only or MAIN], f"/{only.name}/v1" if only and not (only.is_main or past_the_door) else "/v1"
    url = status.engine_url if past_the_door else status.url
    will_answer = any(
        each.healthy or (each.door == "shut" and each.good_releases and not past_the_door) for each in statuses.values()
    )
    if not (will_answer and url and status.model):
        raise Failure(f"{status_text.serving(status)} See `sparkwright status`.")
    key, master = remote.supervisor(host).first_key(), master_of(host)
    if master is None:
        yield Api(url + path, key, status.model, statuses=statuses)
        return
    server = urlsplit(url).netloc
    if not master.ask("-W", server):
        raise Failure("The host refuses to forward ports. Set AllowTcpForwarding in its sshd_config.")
    here = f"127.0.0.1:{port or free_port()}"
    if not master.ask("-O", "forward", "-L", f"{here}:{server}"):
        raise PortTaken(f"Cannot listen on port {port} of this machine. Choose another with --port.")
    try:
        yield Api(f"http://{here}{path}", key, status.model, lambda: master.is_open, statuses)
    finally:
        master.ask("-O", "cancel", "-L", f"{here}:{server}")
