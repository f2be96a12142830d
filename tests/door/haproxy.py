"""Debian's own HAProxy on the files that the kit renders, in a root folder of its own. Needs root."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from host.contract import paths
from host.contract.servers import ENGINE_PORT, MAIN
from rehearsal import image
from rehearsal.cache import CACHE, exclusively
from roles.door import configuration
from sparkwright.inventory.target import Target
from sparkwright.settings import Settings
from tests.support.box import until
from tests.support.vllm import free_port

SUITES = {"2.6": "bookworm", "3.0": "trixie"}  # Ubuntu 24.04's 2.8 lies between them


def unpack(version, root):
    if os.geteuid() != 0:
        pytest.skip("HAProxy runs in a chroot, which needs root")
    kept = CACHE / f"haproxy-{version}"
    with exclusively(kept.name):
        if not kept.exists():
            shutil.rmtree(draft := CACHE / f"{kept.name}.new", ignore_errors=True)
            image.extract(draft, "haproxy,base-files", suite=SUITES[version])
            (draft / "etc/passwd").write_text("haproxy:x:99:99::/:/bin/false\n")
            (draft / "etc/group").write_text("haproxy:x:99:\n")
            draft.rename(kept)
    subprocess.run(["cp", "--archive", "--reflink=auto", f"{kept}/.", root], check=True)
    assert f"version {version}." in subprocess.check_output(["chroot", root, "/usr/sbin/haproxy", "-v"], text=True)
    return root


@contextmanager
def in_front_of(server):
    """A server of tests/support/vllm.py, as its clients see it through an open door."""
    port, engine_port = free_port(), urlsplit(server.url).port
    with tempfile.TemporaryDirectory() as folder:
        target = Target("one", (), {}, Settings(port=port), Path(folder))
        program = HAProxy(unpack("3.0", Path(folder)), engine_port)
        program.write(MAIN.door, "open")
        try:
            program.load(configuration.of_servers(target, hop=""))
            yield replace(server, url=f"http://127.0.0.1:{port}")
        finally:
            program.end()


class HAProxy:
    def __init__(self, root, engine_port):
        self._root, self._engine_port, self._process = root, engine_port, None
        self.log = root / "log"
        for folder in (paths.DOOR, paths.RUN):
            shutil.rmtree(self.path(folder), ignore_errors=True)

    def path(self, inside):
        return self._root / inside.relative_to("/")

    def write(self, inside, text):
        self.path(inside).parent.mkdir(parents=True, exist_ok=True)
        (draft := self._root / "draft").write_text(text)
        draft.replace(self.path(inside))

    def load(self, *parts):
        """Starts it, or reloads it as its unit does. Only the addresses that a host has once are changed."""
        for part in parts:
            for inside, text in part.files.items():
                text = text.replace(f":{ENGINE_PORT}", f":{self._engine_port}")
                self.write(inside, text.replace("abns@", f"abns@{self._engine_port}-"))
        if self._process:
            loads = self._loads()
            self._process.send_signal(signal.SIGUSR2)
        else:
            loads, command = 0, ["chroot", self._root, "/usr/sbin/haproxy", "-W", "-f", paths.DOOR]
            with self.log.open("w") as log:
                self._process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
        until(lambda: self._process.poll() is not None or (self._loads() > loads and self._hears()), 10, every=0.01)
        assert self._process.poll() is None and "config :" not in self.log.read_text(), self.log.read_text()

    def memory(self):
        """In bytes, of the workers."""
        workers = Path(f"/proc/{self._process.pid}/task/{self._process.pid}/children").read_text().split()
        pages = sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in workers)
        return pages * os.sysconf("SC_PAGESIZE")

    def end(self):
        if self._process:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def _hears(self):
        """For a moment after each load, the master ignores the signal for the next."""
        caught = re.search(r"SigCgt:\s+(\w+)", Path(f"/proc/{self._process.pid}/status").read_text())[1]
        return int(caught, 16) >> (signal.SIGUSR2 - 1) & 1

    def _loads(self):
        return self.log.read_text().count("Loading success")
