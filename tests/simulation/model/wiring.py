"""Puts the model in the place of the machine. The host's code fails if it uses a part of these that is not here."""

import hashlib
import json
import os
import pathlib
import pickle
import subprocess
import sys
import time
from datetime import datetime
from functools import cache, partial
from types import SimpleNamespace

from host.contract import wire
from host.contract.servers import Server
from host.contract.state import State
from host.installer import jobs
from host.records import lease, releases, state, store, weights
from host.server import engine, knocking, precheck, silence
from host.system import firewall, gpu, machine, packages

from . import checks
from .disk import File, Link, Path, path_of

ROOMS = tuple(f"host.{room}" for room in ("contract", "system", "records", "server", "installer", "supervisor", "box"))


def connect(box, patch):
    """`patch` is pytest's `monkeypatch.setattr`."""
    library = _library(box)
    for module in [module for name, module in sys.modules.items() if name.startswith(ROOMS)]:
        patch(module, "print", lambda text, **_: box.tell(text), raising=False)
        for name, value in list(vars(module).items()):
            if isinstance(value, pathlib.Path):
                patch(module, name, path_of(value))
            elif name in library:
                patch(module, name, library[name])
    for place, models in [*_readings(box).items(), *_files(box).items()]:
        for name, model in models.items():
            patch(place, name, model)
    for name, value in list(vars(Server).items()):
        if isinstance(value, property):
            patch(Server, name, property(cache(value.fget)))


def _library(box):
    clock, disk = box.clock, box.disk

    class Datetime(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.fromtimestamp(clock.now, zone)

    class Environment:
        def __getitem__(self, name):
            return clock.process.environment[name]

    class Thread:
        def __init__(self, target=None, args=(), daemon=False):
            self._work, self._thread = lambda: target(*args), None

        def start(self):
            self._thread = clock.add_thread(clock.process, self._work)

        def is_alive(self):
            return self._thread is not None and not self._thread.dead

    def timer(seconds, work, args):
        return Thread(lambda: (clock.wait(seconds), work(*args)))

    return {
        "Path": Path,
        "datetime": Datetime,
        "locked": clock.locked,
        "threading": SimpleNamespace(Thread=Thread, Timer=timer),
        "subprocess": SimpleNamespace(run=partial(_run, box), TimeoutExpired=subprocess.TimeoutExpired),
        "time": SimpleNamespace(
            time=lambda: clock.now,
            monotonic=lambda: clock.now,
            sleep=clock.sleep,
            gmtime=lambda: time.gmtime(clock.now),
            strftime=time.strftime,
        ),
        "os": SimpleNamespace(
            environ=Environment(),
            execve=box.engines.execute,
            chdir=_nothing,
            cpu_count=os.cpu_count,
            utime=lambda path, times: disk.put(path, File(path.read_text(), times[1])),
        ),
        "shutil": SimpleNamespace(
            rmtree=lambda path, ignore_errors=False: path.unlink(missing_ok=ignore_errors),
            chown=_nothing,
            disk_usage=lambda _: SimpleNamespace(free=1 << 40),
        ),
    }


def _run(box, command, input=None, **_):
    status, output = 0, ""
    if command[0] == "systemctl":
        status, output = box.systemd.systemctl(*command[1:])
    elif command[0] == firewall.NFT and input:
        if not (status := int(box.effect("load the firewall", can_fail=True))):
            box.firewall = input
    elif command[0] == firewall.NFT:
        output = box.firewall.encode()
    else:
        assert command[0] in ("journalctl", "sync"), f"the model has no {command[0]}"
    return subprocess.CompletedProcess(command, status, output, "the model refuses")


def _readings(box):
    return {
        machine: {
            "total_and_available": box.engines.total_and_available,
            "fingerprint": lambda: {"libc": box.system},
            "boot_id": lambda: str(box.boots),
            "driver": lambda: "580",
            "free_share_of_disk": lambda _: 0.5,
        },
        packages: {"under_the_engine": lambda: {"libc": box.system}, "installed": dict, "are_being_changed": bool},
        gpu: {"read": _nothing},
        engine: {
            "request": box.engines.request,
            "kill": lambda server: box.engines.end(server, "killed"),
            "_compilers_work": box.engines.compilers_work,
        },
        releases.Release: {"python": lambda release, *arguments: checks.python(box, release, *arguments)},
        jobs: {"start": box.stock.repair},
        lease: {"is_held_by": lambda _: box.has_controller},
        knocking: {"answers": lambda _: True},
        precheck: {"_can_listen": _nothing},
        silence: {"_WATCHING_SINCE": box.clock.now},
    }


def _files(box):
    disk, parsed = box.disk, {}

    def write_text(path, content, *_, **__):
        if getattr(disk.get(path), "text", None) != content or path.stat().st_mtime == state.BEHIND:
            disk.change(path, disk.file(content))

    def link(path, target):
        if disk.get(path) != Link(str(target)):
            disk.change(path, Link(str(target)))

    def read(path, kind, really_read=store.read):
        """Parses each text only once. A state is edited in place, so each reader gets a copy."""
        if (file := disk.get(path)) is None:
            return None
        box.clock.count_a_read()
        if (file.text, kind) not in parsed:
            found = really_read(path, kind)
            parsed[file.text, kind] = pickle.dumps(found) if kind is State else found
        return pickle.loads(parsed[file.text, kind]) if kind is State else parsed[file.text, kind]

    return {
        store: {
            "read": read,
            "write_text": write_text,
            "link": link,
            "overwrite": lambda path, content: path.write_text(store._dump(content)),
            "has_room": lambda _: True,
        },
        state: {"SPARE_BYTES": 0},
        weights: {"sha256": lambda path: hashlib.sha256(path.read_bytes()).hexdigest()},
        wire: {
            "dump": json.JSONEncoder(default=vars).encode,
            "get_origin": cache(wire.get_origin),
            "get_args": cache(wire.get_args),
        },
    }


def _nothing(*_, **__):
    pass
