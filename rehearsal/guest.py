"""A disposable host: systemd-nspawn on an overlay, with its own network and only sshd forwarded. Needs root."""

import json
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from sparkwright.errors import Failure
from sparkwright.ports import free_port

from . import image
from .cache import CACHE

HOSTS = CACHE / "hosts"
BOOT = Path(__file__).with_name("boot.sh")


class Guest:
    def __init__(self, name: str, layers: Sequence[Path] = ()) -> None:
        """`layers` are disks of stopped guests to start from, the newest first."""
        self.name, self.layers = name, layers
        self.folder = HOSTS / name
        self.disk = self.folder / "upper"
        self.ssh_config = self.folder / "ssh_config"
        self.cgroup = _cgroup_root() / f"sparkwright-{name}"
        self.pid = self.port = self._network_pid = 0
        self._processes: list[subprocess.Popen[bytes]] = []

    def up(self) -> None:
        """Boots a new disk, or the one that `kill` left."""
        for folder in (
            self.disk,
            self.folder / "staging",
            self.folder / "root",
            self.cgroup / "guest",
            self.cgroup / "net",
        ):
            folder.mkdir(parents=True, exist_ok=True)
        for stale in ("ready", "slirp.sock"):
            (self.folder / stale).unlink(missing_ok=True)
        lower = ":".join(map(str, [*self.layers, image.BASE]))
        self.pid = self._spawn("guest", "unshare", "--mount", "--net", "sh", str(BOOT), self.name, lower)
        self._await((self.folder / "ready").exists)
        network = ["--configure", "--mtu", "65520", "--disable-host-loopback", "--api-socket", "slirp.sock"]
        self._network_pid = self._spawn("net", "slirp4netns", *network, str(self.pid), "tap0")
        self._await(self._forward_ssh)
        self._await(lambda: self.ssh("true").returncode == 0)

    def ssh(self, command: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(["ssh", "-F", self.ssh_config, self.name, command], input=stdin, capture_output=True)

    def forward(self, guest_port: int) -> int:
        """The port on this machine's loopback that now leads there; 0 while the guest's network is not up."""
        port = free_port()
        forward = {"proto": "tcp", "host_addr": "127.0.0.1", "host_port": port, "guest_port": guest_port}
        with socket.socket(socket.AF_UNIX) as api:
            if api.connect_ex(f"/proc/{self._network_pid}/cwd/slirp.sock"):  # a socket's path must be short
                return 0
            api.sendall(json.dumps({"execute": "add_hostfwd", "arguments": forward}).encode())
            api.shutdown(socket.SHUT_WR)
            return 0 if b"error" in api.recv(4096) else port

    def kill(self) -> None:
        """Ends it as a power cut would. The disk stays."""
        if not self.cgroup.exists():
            return
        (self.cgroup / "cgroup.kill").write_text("1")
        self._await(lambda: "populated 0" in (self.cgroup / "cgroup.events").read_text())
        while self._processes:
            self._processes.pop().wait()
        for events in sorted(self.cgroup.rglob("cgroup.events"), key=lambda path: -len(path.parts)):
            events.parent.rmdir()

    def down(self) -> None:
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _spawn(self, cgroup: str, *command: str) -> int:
        """In the guest's cgroup, which then holds everything that `kill` has to end."""
        join = ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', str(self.cgroup / cgroup)]
        with (self.folder / "console.log").open("a") as log:
            process = subprocess.Popen(
                [*join, *command],
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._processes.append(process)
        return process.pid

    def _forward_ssh(self) -> bool:
        self.port = self.forward(22)
        if not self.port:
            return False
        host_key = (image.BASE / "etc/ssh/ssh_host_ed25519_key.pub").read_text()
        (self.folder / "known_hosts").write_text(f"[127.0.0.1]:{self.port} {host_key}")
        self.ssh_config.write_text(
            f"Host {self.name}\n HostName 127.0.0.1\n Port {self.port}\n User {image.USER}\n"
            f' IdentityFile "{image.KEY}"\n IdentitiesOnly yes\n UserKnownHostsFile "{self.folder / "known_hosts"}"\n'
            " BatchMode yes\n ConnectTimeout 10\n LogLevel ERROR\n"
        )
        return True

    def _await(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + 120
        while not condition():
            if time.monotonic() > deadline:
                raise Failure(f"The host {self.name} is stuck:\n{(self.folder / 'console.log').read_text()[-1500:]}")
            time.sleep(0.1)


@cache
def _cgroup_root() -> Path:
    found = subprocess.run(["findmnt", "-nft", "cgroup2", "-o", "TARGET"], capture_output=True, text=True).stdout
    if not found:
        raise Failure("The rehearsal needs cgroup v2, and none is mounted.")
    return Path(found.strip())
