"""A disposable host with an inventory, driven the way a user would, and the means to inject faults into it."""

import fcntl
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import yaml

from host.contract import paths
from host.contract.servers import MAIN
from rehearsal import scene
from sparkwright import KIT

BIN = Path(sys.executable).parent
MUTE = "/srv/mute"
QUICK_TO_START = {"spark_max_model_len": 4096, "spark_speculative_tokens": 0}
# A model that ends its turn inside the thought, with the guard's repair for that switched off.
ANSWERS_EMPTY = {"spark_model": MUTE, "spark_repairs": ["budget"], "spark_gate": "health,go_task"}
RESTARTING = {"spark_max_num_seqs": 4, "spark_gate": "health"}  # a good release with another engine
REQUEST = """
import json, sys, urllib.request
key = open("/etc/sparkwright/api-keys").read().split()[0]
headers = {"Authorization": "Bearer " + key, "Content-Type": "application/json"}
body = sys.stdin.buffer.read() or None
sys.stdout.buffer.write(urllib.request.urlopen(urllib.request.Request(sys.argv[1], body, headers), timeout=900).read())
"""


def until(condition, seconds=600, every=0.25):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(every)
    return result


class Run:
    """A command in the background, with both output streams in one text."""

    def __init__(self, command, cwd=KIT, stdin=""):
        self._log = Path(tempfile.mkstemp(prefix="sparkwright-run-")[1])
        self._reader = self._log.open()
        with self._log.open("a") as log:
            self.process = subprocess.Popen(
                command, cwd=cwd, stdin=subprocess.PIPE, stdout=log, stderr=log, text=True, start_new_session=True
            )
        self._log.unlink()
        self.process.stdin.write(stdin)
        self.process.stdin.close()

    @property
    def output(self):
        self._reader.seek(0)
        return self._reader.read()

    def says(self, text):
        until(lambda: text in self.output or self.process.poll() is not None, 1200)
        assert text in self.output, self.output
        return self

    def exits(self, status, *texts):
        assert self.process.wait(1800) == status, self.output
        # `logs` passes on vLLM's own lines, and vLLM may log a traceback even in an orderly stop.
        assert "Traceback" not in re.sub(r" vllm\[\d+\]: .*", "", self.output), self.output
        for text in texts:
            assert text in self.output, self.output
        return self.output


class Box:
    def __init__(self, guest, folder):
        self.guest, self.folder, self.inventory = guest, folder, folder / "inventory"
        self.settings = {}
        self.good = self.sudo_password = None
        self.memory_is_hidden = False

    def boot(self):
        self.guest.up()
        self.memory_is_hidden = False
        self.configure()

    def reboot(self):
        self.sh("touch /run/old-boot; systemd-run --on-active 1 --timer-property AccuracySec=0.1 systemctl reboot")
        until(lambda: self.guest.ssh("test ! -e /run/old-boot").returncode == 0, 120)

    def configure(self, **settings):
        """Writes the inventory afresh: the rehearsal's, then `self.settings`, then these."""
        scene.write_inventory(self.inventory, [self.guest])
        (self.inventory / "host_vars").mkdir()
        (self.inventory / f"host_vars/{self.guest.name}.yml").write_text(yaml.safe_dump(self.settings | settings))

    def sparkwright(self, *arguments):
        return Run([BIN / "sparkwright", *arguments, "-i", self.inventory])

    def deploy(self, **settings):
        self.configure(**settings)
        return self.sparkwright("deploy")

    def serving(self, **settings):
        """Deploys these settings, which then stay. `self.good` is their release."""
        self.settings |= settings
        self.deploy().exits(0)
        self.good = self.status()["release"]
        return self

    def sh(self, script, stdin=b""):
        result = self._as_root(script, stdin)
        assert result.returncode == 0, result.stderr.decode()
        return result.stdout.decode().strip()

    def recent_log(self):
        """Never raises, since the host may be down."""
        result = self._as_root("journalctl --unit='sparkwright-*' --no-hostname | grep -vw INFO | tail -n 40")
        return (result.stdout + result.stderr).decode(errors="replace")

    def _as_root(self, script, stdin=b""):
        password = f"{self.sudo_password}\n".encode() if self.sudo_password else b""
        return self.guest.ssh(f"sudo -S -k -p '' sh -ec {shlex.quote(script)}", password + stdin)

    def status(self):
        return json.loads(self.sh(f"python3 {paths.PROGRAM} status", b"{}"))

    def everything(self):
        """Each file with its size and time, but for logs, the counts of usage, and what is made afresh at each boot."""
        folders = "/etc /opt /usr /var/lib/dpkg /var/lib/apt /var/lib/sparkwright"
        return self.sh(f"find {folders} -xdev -path {paths.USAGE} -prune -o -printf '%p %s %T@\\n' 2>/dev/null | sort")

    def engine_start(self):
        """Differs after any restart; empty while stopped. Read from outside, since tests ask it over and over."""
        systemd = (self.guest.cgroup / "guest/payload/init.scope/cgroup.procs").read_text().split()[0]
        try:
            return Path(f"/proc/{systemd}/root{MAIN.run}/engine.json").read_text()
        except FileNotFoundError:
            return ""

    def request(self, route, body=None):
        command = f"python3 -c {shlex.quote(REQUEST)} http://127.0.0.1:8000{route}"
        return self.sh(command, json.dumps(body).encode() if body else b"")

    def vllm_version(self):
        return json.loads(self.request("/version"))["version"]

    def ask(self, text="Hello", **fields):
        body = {"messages": [{"role": "user", "content": text}], "max_tokens": 128, **fields}
        return json.loads(self.request("/v1/chat/completions", body))["choices"][0]["message"]["content"]

    def assert_serves(self, release):
        """Waits out a start, then wants a real answer from that release, verified."""

        def once_started():
            if self.engine_start() and not self.stored_state()["starting"] and (status := self.status())["healthy"]:
                return status

        status = until(once_started, every=0.5)
        assert (status["release"], status["verified"], status["starts_at_boot"]) == (release, True, True), status
        assert self.ask() == scene.ANSWER

    def stored_state(self):
        """Read from outside, which is quick enough to catch a short phase."""
        file = self.guest.disk / MAIN.state.relative_to("/")
        return json.loads(file.read_text())

    def phase(self):
        activation = self.stored_state()["activations"][-1]
        return None if activation["outcome"] else "back: " * activation["reverting"] + activation["phase"]

    @contextmanager
    def held_in(self, phase):
        """Waits for a phase of an activation, and freezes the supervisor there, so that a fault cannot miss it."""
        if phase.endswith("waiting") and not self.memory_is_hidden:
            with self.held_in(phase.replace("waiting", "stopping")):
                self.report_memory(2)
        until(lambda: self.phase() == phase, every=0.01)
        freeze = next(self.guest.cgroup.rglob(MAIN.activate_unit)) / "cgroup.freeze"
        with self._state_at_rest(freeze.parent):
            freeze.write_text("1")
            until(lambda: "frozen 1" in freeze.with_name("cgroup.events").read_text(), every=0.005)
        try:
            assert self.phase() == phase
            yield
        finally:
            if freeze.exists():
                if phase.endswith("waiting"):
                    self.report_memory(None)
                freeze.write_text("0")

    @contextmanager
    def _state_at_rest(self, cgroup):
        """A supervisor that is frozen in the middle of an edit would hold up every other command."""
        pid = (cgroup / "cgroup.procs").read_text().split()[0]
        mutex = os.open(f"/proc/{pid}/root{MAIN.state.parent}", os.O_RDONLY)
        try:
            fcntl.flock(mutex, fcntl.LOCK_EX)
            yield
        finally:
            os.close(mutex)

    def report_memory(self, available_gib):
        """Shows the guest little free memory, as a dead GPU engine would. None shows the truth again."""
        self.memory_is_hidden = available_gib is not None
        if available_gib is None:
            self.sh("umount /proc/meminfo")
            return
        self.sh(
            f"sed 's/^MemAvailable.*/MemAvailable: {int(available_gib * 2**20)} kB/' /proc/meminfo >/run/meminfo;"
            "mount --bind /run/meminfo /proc/meminfo"
        )

    @contextmanager
    def apt_at_work(self):
        """Holds apt's lock, for which the host's own gate waits."""
        lock = "fcntl.lockf(file := open('/var/lib/dpkg/lock-frontend', 'w'), fcntl.LOCK_EX)"
        hold = f"import fcntl, signal; {lock}; open('/run/locked', 'w'); signal.pause()"
        self.sh(f"systemd-run --collect --unit apt-at-work python3 -c {shlex.quote(hold)}")
        self.sh("until rm /run/locked; do sleep 0.1; done")
        try:
            yield
        finally:
            self.sh("systemctl stop apt-at-work")

    def name_the_os(self, name):
        self.sh(f"sed -i --follow-symlinks 's/^PRETTY_NAME=.*/PRETTY_NAME=\"{name}\"/' /etc/os-release")

    def signal_engine_core(self, name):
        pids = f"/sys/fs/cgroup/system.slice/{MAIN.unit}/cgroup.procs"
        self.sh(f"kill -{name} $(ps -o pid=,args= -p $(paste -sd, {pids}) | awk '/EngineCore/ {{print $1}}')")


def cut_power_in(box, phase):
    """Returns the release that was being activated."""
    run = box.deploy(**ANSWERS_EMPTY).says("Checking release")
    if phase.endswith("starting"):
        until(lambda: box.phase() == phase and box.stored_state()["starting"])
    with box.held_in(phase):
        box.guest.kill()
    run.exits(1, "The connection was lost")
    box.boot()
    activation = box.status()["activations"][-1]
    assert activation["outcome"] == "interrupted" and phase.removeprefix("back: ") in activation["failure"]
    return activation["release"]


def unique(name):
    return f"{name}-{os.getpid()}"
