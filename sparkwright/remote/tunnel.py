"""Reaches a host's server from this machine, through the SSH connection that is already open."""

import socket
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import gevent
from gevent.server import StreamServer
from paramiko import SSHException
from pyinfra.api import Host

from sparkwright import remote
from sparkwright.errors import Failure
from sparkwright.remote import streams, wording

KEEPALIVE_SECONDS = 30


class PortTaken(Failure):
    pass


@dataclass(frozen=True)
class Api:
    base_url: str
    api_key: str = field(repr=False)
    model: str
    is_open: Callable[[], bool] = field(repr=False, default=lambda: True)


@contextmanager
def opened(host: Host, port: int = 0) -> Iterator[Api]:
    """Listens on this machine's loopback; port 0 takes any that is free. @local needs no tunnel."""
    status = remote.supervisor(host).status()
    if not (status.healthy and status.url and status.model):
        raise Failure(f"{wording.serving(status)} See `sparkwright status`.")
    key, transport, server = remote.supervisor(host).first_key(), streams.transport_of(host), urlsplit(status.url)
    if transport is None:
        yield Api(f"{status.url}/v1", key, status.model)
        return

    def forward(client: socket.socket, origin: tuple[str, int]) -> None:
        with (
            suppress(SSHException, EOFError, OSError),  # the server is restarting; the client sees a closed connection
            closing(transport.open_channel("direct-tcpip", (server.hostname, server.port), origin)) as channel,
        ):
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            pumps = [gevent.spawn(_pump, client, channel), gevent.spawn(_pump, channel, client)]
            gevent.wait(pumps, count=1)  # a client that leaves must free the engine
            gevent.killall(pumps)

    try:
        transport.open_channel("direct-tcpip", (server.hostname, server.port), ("127.0.0.1", 0)).close()
    except SSHException as error:
        raise Failure("The host refuses to forward ports. Set AllowTcpForwarding in its sshd_config.") from error
    transport.set_keepalive(KEEPALIVE_SECONDS)
    listener = StreamServer(("127.0.0.1", port), forward)
    try:
        listener.start()
    except OSError as error:
        raise PortTaken(f"Cannot listen on port {port} of this machine. Choose another with --port.") from error
    try:
        yield Api(f"http://127.0.0.1:{listener.server_port}/v1", key, status.model, transport.is_active)
    finally:
        listener.stop(timeout=0)


def _pump(source: Any, sink: Any) -> None:
    with suppress(OSError, EOFError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
