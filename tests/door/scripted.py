"""A server that stands behind the door, and says what has reached it."""

import hashlib
import json
import select
import socket
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.vllm import free_port

EVENT = b"data: " + b"x" * 250 + b"\n\n"  # about the size of one token's


class Scripted:
    """Its port refuses connections until `start`."""

    def __init__(self):
        self.port, self.is_ready, self._server = free_port(), True, None
        self.requests = []  # the headers of each POST whose client was still there
        self.streams_may_end = threading.Event()
        self.sent = 0  # of an endless stream, the bytes that the other end has accepted

    def start(self):
        self._server = _Server(("127.0.0.1", self.port), _Handler)
        self._server.script = self
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        if self._server:
            self._server.shutdown()
            self._server.server_close()
        self._server = None


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def handle_error(self, *arguments):
        if not isinstance(sys.exception(), ConnectionError):  # HAProxy's checks hang up early
            super().handle_error(*arguments)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._answer(503 if self.path == "/ready" and not self.server.script.is_ready else 200, self._seen())

    def do_POST(self):
        script, body = self.server.script, self._body()
        if self._client_has_left():
            return
        script.requests.append(self.headers)
        if self.path == "/stream":
            self._begin_stream()
            self.wfile.write(b"first\n")
            script.streams_may_end.wait(30)
            self.wfile.write(b"last\n")
        elif self.path == "/endless":
            self._stream_without_end()
        elif self.path != "/die":
            self._answer(200, {"id": hashlib.sha256(body).hexdigest(), **self._seen()})

    def _seen(self):
        return {"port": self.server.script.port, "path": self.path, "headers": [name.lower() for name in self.headers]}

    def _body(self):
        if "Content-Length" in self.headers:
            return self.rfile.read(int(self.headers["Content-Length"]))
        body = b""
        while chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
            body += chunk
        return body

    def _client_has_left(self):
        is_readable = select.poll()
        is_readable.register(self.connection, select.POLLRDHUP)
        return bool(is_readable.poll(20))

    def _stream_without_end(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1)  # so that a write means an acceptance
        self._begin_stream()
        with suppress(OSError):
            while True:
                self.server.script.sent += self.wfile.write(EVENT)

    def _begin_stream(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()

    def _answer(self, status, content):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body := json.dumps(content).encode())))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
