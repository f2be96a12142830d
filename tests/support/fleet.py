"""Several disposable hosts on one switch, in one inventory."""

import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

import yaml

from rehearsal import scene
from tests.support.box import BIN, Run, until

CONNECT = "timeout 2 bash -c 'exec 3<>/dev/tcp/{address}/{port}' 2>/dev/null && echo {port} &"


def ip(pid, commands):
    """In the network namespace of that process."""
    subprocess.run(["nsenter", "--net", "--target", str(pid), "ip", "-batch", "-"], input=commands.encode(), check=True)


class Switch:
    def __init__(self, pid):
        self._pid, self._cables = pid, 0
        self.addresses = {}

    def plug(self, box):
        """Again after `boot`: a host that lost power keeps its address."""
        self._cables += 1
        address, port = self.addresses.setdefault(box, f"10.99.0.{self._cables}"), f"port{self._cables}"
        ip(self._pid, f"link add {port} type veth peer link0 netns {box.guest.pid}\nlink set {port} master switch up")
        ip(box.guest.pid, f"address add {address}/24 dev link0\nlink set link0 up")
        return address

    def reachable(self, box, neighbour):
        """Those of the box's listening ports to which the neighbour can connect."""
        ports = set(re.findall(r":(\d+) ", box.sh("ss -Hltn")))
        attempts = (CONNECT.format(address=self.addresses[box], port=port) for port in ports)
        return set(map(int, neighbour.sh(f"{' '.join(attempts)} wait").split()))


@contextmanager
def switch():
    with subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE) as holder:
        until(lambda: Path(f"/proc/{holder.pid}/comm").read_text() == "cat\n", every=0.01)
        ip(holder.pid, "link add switch up type bridge")
        yield Switch(holder.pid)


class Fleet:
    def __init__(self, folder, sparks, routers=(), **settings):
        self.folder, self.sparks, self.routers, self.settings = folder, sparks, routers, settings
        self.host_settings = {}

    def configure(self, **settings):
        scene.write_inventory(self.folder, [box.guest for box in [*self.sparks, *self.routers]])
        hosts = yaml.safe_load((self.folder / "hosts.yml").read_text())["sparks"]["hosts"]
        groups = {
            group: {
                "hosts": {box.guest.name: hosts[box.guest.name] | self.host_settings.get(box, {}) for box in boxes},
            }
            for group, boxes in (("sparks", self.sparks), ("routers", self.routers))
        }
        (self.folder / "hosts.yml").write_text(yaml.safe_dump(groups, sort_keys=False))
        for group in groups:  # not as `vars`, which group_vars/all.yml would overrule
            (self.folder / f"group_vars/{group}.yml").write_text(yaml.safe_dump(self.settings | settings))

    def sparkwright(self, *arguments):
        return Run([BIN / "sparkwright", *arguments, "-i", self.folder])

    def deploy(self, **settings):
        self.configure(**settings)
        return self.sparkwright("deploy")


def table(output):
    """The release and outcome of each host, from a deploy's last lines."""
    return [
        tuple(line.split(None, 2)[1:]) for line in re.split(r"(?m)^Host +Release +Outcome\n", output)[1].splitlines()
    ]
