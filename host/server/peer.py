"""Calls from a cluster's head to its worker, over their link: a line of JSON each way."""

import errno
import json
import secrets
import socket
from contextlib import suppress
from functools import partial
from socketserver import StreamRequestHandler, ThreadingTCPServer
from typing import Any, cast

from host.contract import paths, wire
from host.contract.calls import Worker
from host.contract.errors import Failure, Problem
from host.records.releases import link

# Only root can bind a port below 1024, so no other user of either node can give or take an order.
CALLERS_PORTS = range(640, paths.LINK_PORT)
CONNECT_SECONDS = 3
LONGEST_CALL = 1 << 16


def ask(patience: float = 10) -> Worker:
    return cast(Worker, wire.Caller(Worker, partial(_send, patience)))


def tell(patience: float = 10) -> Worker:
    """For orders that a worker which is down need not hear."""

    def send(order: str, arguments: wire.Json) -> None:
        with suppress(Problem):
            _send(patience, order, arguments)

    return cast(Worker, wire.Caller(Worker, send))


def take_orders(worker: Worker) -> None:
    ends = link()

    class Handler(StreamRequestHandler):
        def handle(self) -> None:
            if self.client_address[0] != ends.peer or self.client_address[1] not in CALLERS_PORTS:
                return
            order, arguments = json.loads(self.rfile.readline(LONGEST_CALL))
            try:
                reply = [None, wire.answer(Worker, worker, order, arguments)]
            except (Problem, OSError) as problem:
                reply = [str(problem), Failure.of(problem).kind]
            self.wfile.write(json.dumps(reply, default=vars).encode() + b"\n")

    ThreadingTCPServer.allow_reuse_address = ThreadingTCPServer.daemon_threads = True
    ThreadingTCPServer((ends.address, paths.LINK_PORT), Handler).serve_forever()


def _send(patience: float, order: str, arguments: wire.Json) -> Any:
    ends = link()
    try:
        with _connect(ends.address, ends.peer) as connection:
            connection.settimeout(patience)
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for option in (socket.TCP_KEEPIDLE, socket.TCP_KEEPINTVL):
                connection.setsockopt(socket.IPPROTO_TCP, option, CONNECT_SECONDS)
            connection.sendall(json.dumps([order, arguments]).encode() + b"\n")
            problem, result = json.loads(connection.makefile("rb").readline())
    except (OSError, ValueError) as error:
        raise Problem(f"The cluster's worker, {ends.peer}, does not answer. Check it and the cable.") from error
    if problem:
        raise Problem(f"On the cluster's worker: {problem}", kind=result or "other")
    return result


def _connect(address: str, peer: str) -> socket.socket:
    for port in secrets.SystemRandom().sample(CALLERS_PORTS, len(CALLERS_PORTS)):
        try:
            return socket.create_connection((peer, paths.LINK_PORT), CONNECT_SECONDS, (address, port))
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
    raise OSError("no port is free")
