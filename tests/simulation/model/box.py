"""The model's parts together, with the power switch. Each effect of the host's code passes through here."""

import errno
import pickle
from contextlib import contextmanager

from host.contract import paths
from host.contract.door import Door
from host.records import store
from host.server import silence

from . import wiring
from .clock import Clock
from .disk import Disk
from .engines import Engines
from .stock import Stock
from .systemd import PYTHON_SECONDS, Systemd

DRAIN_SECONDS = 100
MOST_BOOTS = 30
# These are written beside another file, or tell only of progress, so a fault there would show nothing new.
NO_EFFECTS = ("state.copy.json", "served.json", "door-keys")


class Box:
    def __init__(self, patch, make_witness):
        self.clock, self.disk, self.systemd = Clock(), Disk(self), Systemd(self)
        self.engines, self.stock, self.witness = Engines(self), Stock(self), make_witness(self)
        self.system, self.firewall, self.boots, self.has_controller = "1", "", 0, False
        self.log, self.strike = [], None
        wiring.connect(self, patch)
        store.write(paths.DOOR_SETTINGS, Door("127.0.0.1", 8000, DRAIN_SECONDS, None))
        self.systemd.unit(paths.DOOR_UNIT).is_enabled = True
        self.systemd.boot()

    def tell(self, text):
        self.log.append(f"{self.clock.now % 100_000:7.1f} {self.clock.process.name}: {text}")

    def door(self, server):
        """As HAProxy reads it."""
        return getattr(self.disk.get(server.door), "text", "shut")

    def effect(self, name, can_fail=False):
        """Comes just before it takes place. Returns whether it is to fail."""
        self.clock.require_alive()
        self.tell(name)
        fails = bool(self.strike and self.strike(can_fail))
        self.clock.require_alive()
        return fails

    @contextmanager
    def writing(self, path):
        is_in_memory = path.names[0] == "run"
        if path.name not in NO_EFFECTS and self.effect(f"change {path}", can_fail=not is_in_memory):
            raise OSError(errno.ENOSPC, "No space left on device", str(path))
        for server in self.engines.running:
            if path is server.door:
                self.engines.let_people_in(server)
        yield
        self.witness.sees_a_change(path)

    def cut_the_power(self):
        self.tell("the power is cut")
        self.witness.sees_a_boot()
        self.disk.root.pop("run", None)
        self.clock.kill_all()
        self.boots += 1
        assert self.boots < MOST_BOOTS, "the box reboots without end"
        self.engines.running, self.engines.returning, self.firewall, self.has_controller = {}, [], "", False
        silence._WATCHING_SINCE = self.clock.now
        self.systemd.boot()

    def copy(self):
        """Of a box at rest. It holds no processes, so restoring it starts the sentinel afresh."""
        own = {name: vars(self)[name] for name in ("system", "firewall", "boots", "log")}
        parts = [{name: value for name, value in vars(part).items() if name != "box"} for part in self._parts()]
        return pickle.dumps((self.clock.now, silence._WATCHING_SINCE, [own, *parts]))

    def restore(self, copy):
        self.strike, self.has_controller = None, False
        self.clock.clear()
        self.clock.now, silence._WATCHING_SINCE, contents = pickle.loads(copy)
        for part, content in zip([self, *self._parts()], contents, strict=True):
            vars(part).update(content)
        self.systemd.resume()
        self.clock.wait(PYTHON_SECONDS)

    def _parts(self):
        return [self.disk, self.systemd, self.engines, self.stock, self.witness]
