"""Serves the page of metrics. The readings need root, so a child process listens, as the user `nobody`."""

import grp
import multiprocessing
import os
import pwd
import socket
import ssl
import threading
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from host.contract import paths
from host.contract.errors import Problem
from host.contract.keys import hashed
from host.contract.metrics import Exporting
from host.records import keys

PATIENCE_SECONDS = 10


class Publisher:
    def __init__(self, exporting: Exporting) -> None:
        server = _Server(exporting)
        pages, self._pages = multiprocessing.Pipe(duplex=False)
        self._process = multiprocessing.get_context("fork").Process(target=server.run, args=(pages,), daemon=True)
        self._process.start()
        pages.close()
        server.server_close()

    def is_alive(self) -> bool:
        return self._process.is_alive()

    def publish(self, page: str) -> None:
        self._pages.send_bytes(page.encode())


class _Server(ThreadingHTTPServer):
    def __init__(self, exporting: Exporting) -> None:
        self.address_family = socket.AF_INET6 if ":" in exporting.bind else socket.AF_INET
        self.needs_a_key, self.page = exporting.needs_a_key, b""
        self._tls = _context(exporting.pem) if exporting.pem else None
        try:
            super().__init__((exporting.bind, exporting.port), _Handler)
        except OSError as error:
            raise Problem(f"Cannot listen on spark_metrics_port, {exporting.port}: {error.strerror}.") from error

    def server_bind(self) -> None:
        """Without the look-up of the host's name, which can take long."""
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.socket.bind(self.server_address)

    def run(self, pages: Connection) -> None:
        os.setgroups([])
        os.setgid(grp.getgrnam(paths.USER).gr_gid)  # which may read the keys
        os.setuid(pwd.getpwnam("nobody").pw_uid)
        self.page = pages.recv_bytes()
        threading.Thread(target=self.serve_forever, daemon=True).start()
        while True:
            self.page = pages.recv_bytes()

    def finish_request(self, request: Any, client_address: Any) -> None:
        """In the connection's own thread, so that a slow handshake holds nobody up."""
        request.settimeout(PATIENCE_SECONDS)
        with suppress(OSError), self._tls.wrap_socket(request, server_side=True) if self._tls else request as link:
            super().finish_request(link, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_GET(self) -> None:
        scheme, _, key = self.headers.get("Authorization", "").partition(" ")
        key_hash = hashed(key.strip().encode("latin-1"))
        if self.server.needs_a_key and not (scheme.lower() == "bearer" and key_hash in keys.valid_hashes()):
            self.send_error(HTTPStatus.UNAUTHORIZED, explain="Send a key of this server as a Bearer token")
        elif self.path.partition("?")[0] != "/metrics":
            self.send_error(HTTPStatus.NOT_FOUND)
        else:
            page = self.server.page
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
            self.send_header("Content-Length", str(len(page)))
            self.end_headers()
            self.wfile.write(page)

    def log_message(self, format: str, *arguments: Any) -> None:
        pass


def _context(pem: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with os.fdopen(os.memfd_create("pem"), "w") as file:  # OpenSSL reads a key only from a file
        file.write(pem)
        file.flush()
        context.load_cert_chain(Path(f"/proc/self/fd/{file.fileno()}"))
    return context
