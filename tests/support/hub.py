"""A scripted hub, for refusals and faults that the real one cannot be asked for."""

import hashlib
import json
import socket
import struct
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

GONE, OLD, NEW = "0" * 40, "1" * 40, "2" * 40
GOOD = b"the weights"
PIN = {"model.safetensors": {"size": len(GOOD), "sha256": hashlib.sha256(GOOD).hexdigest()}}


class ScriptedHub(BaseHTTPRequestHandler):
    """`main` has other weights than an older commit. The model `me/gated` wants the token `open-sesame`."""

    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Range"]))
        faults = next((faults for route, faults in self.server.faults.items() if route in self.path), [])
        if not faults:
            self.answer()
        elif isinstance(fault := faults.pop(0), int):
            self.reply(fault)
        else:
            fault(self)

    def answer(self):
        content = GOOD if OLD in self.path else b"new weights"
        digest = hashlib.sha256(content).hexdigest()
        is_shut = "/gated/" in self.path and self.headers["Authorization"] != "Bearer open-sesame"
        start, _, last = self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")
        part = content[int(start) : int(last) + 1 if last else None]
        if "/absent" in self.path:
            self.reply(401, error="RepoNotFound")
        elif GONE in self.path or f"/mirrored/tree/{NEW}" in self.path:
            self.reply(404, error="RevisionNotFound")
        elif "/revision/" in self.path:
            self.reply(200, {"id": "me/model", "sha": OLD if OLD in self.path else NEW})
        elif "/commits/" in self.path:
            details = {"authors": [], "date": "2026-01-01T00:00:00.000Z", "title": "", "message": ""}
            self.reply(200, [{"id": commit, **details} for commit in (NEW, OLD)])
        elif "/tree/" in self.path:
            lfs = {"oid": "*" * 64 if is_shut else digest, "size": len(content), "pointerSize": 1}
            self.reply(
                200, [{"type": "file", "oid": OLD, "size": len(content), "path": "model.safetensors", "lfs": lfs}]
            )
        elif is_shut or "/listed-but-gated/" in self.path:
            self.reply(401, error="GatedRepo")
        elif len(part) > self.server.largest_reply:
            self.reply(400)
        elif "Range" in self.headers:
            self.reply(206, part)
        else:
            self.reply(200, content.upper() if "/corrupt/" in self.path else content)

    def reply(self, status, body=b"", error="", reset_in=None):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("X-Error-Code", error)
        if reset_in:
            self.send_header("RateLimit", f'"api";r=0;t={reset_in}')
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass

    def hang_up(self):
        pass

    def stay_silent(self):
        self.rfile.read()  # until the client gives up

    def reset(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.rfile.close()
        self.connection.close()

    def cut(self, state_length=True):
        """Sends one more byte of the file."""
        start = int(self.headers.get("Range", "bytes=0-")[6:].partition("-")[0])
        self.send_response(206 if "Range" in self.headers else 200)
        if state_length:
            self.send_header("Content-Length", str(len(GOOD) - start))
        self.end_headers()
        self.wfile.write(GOOD[start : start + 1])

    def cut_with_no_length(self):
        self.cut(state_length=False)

    def reset_midway(self):
        self.cut()
        self.reset()

    def stall_midway(self):
        self.cut()
        self.stay_silent()

    def cut_ignoring_the_range(self):
        del self.headers["Range"]
        self.cut()


@pytest.fixture
def scripted(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), ScriptedHub) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}")
        monkeypatch.delenv("HF_TOKEN", raising=False)
        server.faults, server.requests = {}, []  # faults: for a part of a path, how its next requests end
        server.largest_reply = 100
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()
