"""Reaches a host's server from this machine, through the SSH connection that is already open."""

import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from pyinfra.api import Host

from sparkwright import remote
from sparkwright.errors import Failure
from sparkwright.remote import status_text
from sparkwright.ssh.connector import master_of


class PortTaken(Failure):
    pass


@dataclass(frozen=True)
class Api:
    base_url: str
    api_key: str = field(repr=False)
    model: str
    is_open: Callable[[], bool] = field(repr=False, default=lambda: True)


@contextmanager
def opened(host: Host, port: int = 0, past_the_door: bool = False) -> Iterator[Api]:
    """Listens on this machine's loopback; port 0 takes any that is free. @local needs no tunnel."""
    status = remote.supervisor(host).status()
    url = status.engine_url if past_the_door else status.url
    will_answer = status.healthy or (status.door == "shut" and bool(status.good_releases) and not past_the_door)
    if not (will_answer and url and status.model):
        raise Failure(f"{status_text.serving(status)} See `sparkwright status`.")
    key, master = remote.supervisor(host).first_key(), master_of(host)
    if master is None:
        yield Api(f"{url}/v1", key, status.model)
        return
    server = urlsplit(url).netloc
    if not master.ask("-W", server):
        raise Failure("The host refuses to forward ports. Set AllowTcpForwarding in its sshd_config.")
    here = f"127.0.0.1:{port or _free_port()}"
    if not master.ask("-O", "forward", "-L", f"{here}:{server}"):
        raise PortTaken(f"Cannot listen on port {port} of this machine. Choose another with --port.")
    try:
        yield Api(f"http://{here}/v1", key, status.model, lambda: master.is_open)
    finally:
        master.ask("-O", "cancel", "-L", f"{here}:{server}")


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])
