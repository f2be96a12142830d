"""Calls from a cluster's head to its worker, over their link: a line of JSON each way."""

import errno
import json
import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer
from typing import Any

from . import paths, store
from .errors import Problem

# Only root can bind a port below 1024, so no other user of either node can give or take an order.
PORT = 829
CALLERS_PORTS = range(640, 829)
CONNECT_SECONDS = 3
LONGEST_CALL = 1 << 16


def link() -> dict[str, Any]:
    """This node's `address`, its `peer`'s, and whether it is the `head`. Empty on a host that was never paired."""
    return store.read(paths.LINK) or {}


def pair(address: str, peer: str, head: bool) -> None:
    store.write(paths.LINK, {"address": address, "peer": peer, "head": head})


def call(order: str, patience: float = 10, **arguments: object) -> Any:
    ends = link()
    try:
        with _connect(ends["address"], ends["peer"]) as connection:
            connection.settimeout(patience)
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for option in (socket.TCP_KEEPIDLE, socket.TCP_KEEPINTVL):
                connection.setsockopt(socket.IPPROTO_TCP, option, CONNECT_SECONDS)
            connection.sendall(json.dumps([order, arguments]).encode() + b"\n")
            problem, result = json.loads(connection.makefile("rb").readline())
    except (OSError, ValueError) as error:
        raise Problem(f"The cluster's worker, {ends['peer']}, does not answer. Check it and the cable.") from error
    if problem:
        raise Problem(f"On the cluster's worker: {problem}")
    return result


def tell(order: str, patience: float = 10, **arguments: object) -> None:
    """For what a worker that is down need not hear."""
    with suppress(Problem):
        call(order, patience, **arguments)


def take_orders(orders: dict[str, Callable[..., object]]) -> None:
    ends = link()

    class Handler(StreamRequestHandler):
        def handle(self) -> None:
            if self.client_address[0] != ends["peer"] or self.client_address[1] not in CALLERS_PORTS:
                return
            order, arguments = json.loads(self.rfile.readline(LONGEST_CALL))
            try:
                reply = [None, orders[order](**arguments)]
            except (Problem, OSError) as problem:
                reply = [str(problem), None]
            self.wfile.write(json.dumps(reply).encode() + b"\n")

    ThreadingTCPServer.allow_reuse_address = ThreadingTCPServer.daemon_threads = True
    ThreadingTCPServer((ends["address"], PORT), Handler).serve_forever()


def _connect(address: str, peer: str) -> socket.socket:
    for port in secrets.SystemRandom().sample(CALLERS_PORTS, len(CALLERS_PORTS)):
        try:
            return socket.create_connection((peer, PORT), CONNECT_SECONDS, (address, port))
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
    raise OSError("no port is free")
