"""Calls between a cluster's nodes, over their link: a line of JSON each way, and then any file that was asked for."""

import errno
import json
import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from io import BufferedReader
from socketserver import StreamRequestHandler, ThreadingTCPServer
from typing import Any, cast

from host.contract import paths, wire
from host.contract.calls import Node
from host.contract.errors import Failure, Problem
from host.contract.replies import Link

# Only root can bind a port below 1024, so no other user of any node can make or answer a call.
CALLERS_PORTS = range(640, paths.LINK_PORT)
CONNECT_SECONDS = 3
LONGEST_CALL = 1 << 16
CHUNK_BYTES = 1 << 20
IP_FREEBIND = 15  # from linux/in.h


class Silent(Problem):
    pass


class _Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 64

    def server_bind(self) -> None:
        self.socket.setsockopt(socket.IPPROTO_IP, IP_FREEBIND, 1)  # the link has no address while its cable is dead
        super().server_bind()


def caller(link: Link, address: str, patience: float = 10) -> Node:
    def send(method: str, arguments: wire.Json) -> Any:
        with _reply(link, address, patience, method, arguments) as (result, rest):
            rest.read()  # whoever closes first has a port blocked for a minute, and callers have few
            return result

    return cast(Node, wire.Caller(Node, send))


def chunks(link: Link, address: str, **arguments: object) -> Iterator[bytes]:
    """Of the file that the other node's `open_file` gives."""
    with _reply(link, address, 60, "open_file", arguments) as (_, rest):
        yield from iter(partial(rest.read, CHUNK_BYTES), b"")


def listen(link: Link, answers: Node) -> ThreadingTCPServer:
    class Handler(StreamRequestHandler):
        def handle(self) -> None:
            if self.client_address[0] not in link.others or self.client_address[1] not in CALLERS_PORTS:
                return
            method, arguments = json.loads(self.rfile.readline(LONGEST_CALL))
            try:
                result = wire.answer(Node, answers, method, arguments)
            except (Problem, OSError) as problem:
                self.reply(str(problem), Failure.of(problem).kind)
                return
            if isinstance(result, BufferedReader):
                with result:
                    self.reply(None, None)
                    self.connection.sendfile(result, result.tell())
            else:
                self.reply(None, result)

        def reply(self, problem: str | None, result: object) -> None:
            self.wfile.write(json.dumps([problem, result], default=vars).encode() + b"\n")

    return _Server((link.address, paths.LINK_PORT), Handler)


@contextmanager
def _reply(
    link: Link, address: str, patience: float, method: str, arguments: wire.Json
) -> Iterator[tuple[Any, BufferedReader]]:
    """The result, and what follows it."""
    try:
        with _connect(link, address) as connection, connection.makefile("rb") as reply:
            connection.settimeout(patience)
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for option in (socket.TCP_KEEPIDLE, socket.TCP_KEEPINTVL):
                connection.setsockopt(socket.IPPROTO_TCP, option, CONNECT_SECONDS)
            connection.sendall(json.dumps([method, arguments]).encode() + b"\n")
            problem, result = json.loads(reply.readline())
            if problem:
                raise Problem(f"On the node {address}: {problem}", kind=result or "other")
            yield result, reply
    except (OSError, ValueError) as error:
        raise Silent(f"The node {address} does not answer. Check it and its cable.") from error


def _connect(link: Link, address: str) -> socket.socket:
    for port in secrets.SystemRandom().sample(CALLERS_PORTS, len(CALLERS_PORTS)):
        try:
            return socket.create_connection((address, paths.LINK_PORT), CONNECT_SECONDS, (link.address, port))
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
    raise OSError("no port is free")
