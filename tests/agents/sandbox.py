"""Runs a shell script with none of this machine's files, variables or network. Its one address leads to our server."""

import json
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import requests

from tests.support.programs import from_conda_forge

TIMEOUT_SECONDS = 600
SYSTEM = ("/usr", "/bin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache", "/etc/passwd", sys.base_prefix)
# Runs inside. It hands out a socket that listens on the sandbox's own loopback, then becomes the shell.
ENTRY = """
import os, socket, sys
descriptor, port = map(int, sys.argv[1:])
with socket.socket(fileno=descriptor) as outside, socket.create_server(("127.0.0.1", port)) as listener:
    socket.send_fds(outside, [b"."], [listener.fileno()])
os.execvp("bash", ["bash", "-e", "/home/user/script"])
"""


@dataclass
class Request:
    path: str
    body: dict
    status: int
    reply: bytes = b""


@dataclass
class Run:
    status: int
    output: str
    errors: str
    requests: list


class Relay(BaseHTTPRequestHandler):
    """Passes each request to the server as it is, and keeps a record."""

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url = self.server.target + self.path
        with requests.request(self.command, url, headers=self.headers, data=body, stream=True, timeout=600) as reply:
            record = Request(self.path, json.loads(body or "{}"), reply.status_code)
            self.server.requests.append(record)
            with suppress(ConnectionError):  # an agent that is done does not wait for its side requests
                self.send_response(reply.status_code)
                self.send_header("Content-Type", reply.headers.get("Content-Type", "text/plain"))
                self.end_headers()
                for chunk in reply.iter_content(None):
                    record.reply += chunk
                    self.wfile.write(chunk)

    do_GET = do_HEAD = do_POST = relay

    def log_message(self, *_):
        pass


def run(script, server, home, programs, environment):
    """`home` becomes the home folder, with the working folder `work` in it. `programs` are folders for the PATH."""
    (home / "script").write_text(script)
    (home / "work").mkdir(exist_ok=True)
    command = [shutil.which("bwrap") or from_conda_forge("bubblewrap", "bubblewrap") / "bwrap"]
    command += ["--unshare-all", "--die-with-parent", "--new-session", "--uid", "1000", "--gid", "1000"]
    for folder in [*SYSTEM, *(folder.parent for folder in programs)]:
        command += ["--ro-bind-try", folder, folder]
    command += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--bind", home, "/home/user"]
    variables = {"HOME": "/home/user", "PATH": ":".join([*map(str, programs), "/usr/bin", "/bin"]), "LANG": "C.UTF-8"}
    ours, theirs = socket.socketpair()
    command += ["--chdir", "/home/user/work", Path(sys.executable).resolve(), "-c", ENTRY]
    command += [str(theirs.fileno()), server.url.rpartition(":")[2]]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with (
        ours,
        subprocess.Popen(command, env=variables | environment, pass_fds=[theirs.fileno()], **pipes) as process,
        ThreadingHTTPServer(("127.0.0.1", 0), Relay, bind_and_activate=False) as relay,
    ):
        theirs.close()
        listeners = socket.recv_fds(ours, 1, 1)[1]
        assert listeners, process.stderr.read()
        relay.socket.close()
        relay.socket, relay.target, relay.requests = socket.socket(fileno=listeners[0]), server.url, []
        threading.Thread(target=relay.serve_forever, args=(0.05,)).start()
        deadline = threading.Timer(TIMEOUT_SECONDS, process.kill)
        deadline.start()
        try:
            output, errors = process.communicate()
        finally:
            deadline.cancel()
            process.kill()
            relay.shutdown()
    return Run(process.returncode, output, errors, relay.requests)
