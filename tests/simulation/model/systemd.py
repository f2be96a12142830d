"""systemd, which runs the supervisor's commands as the kit's own unit files say."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from host import __main__ as program
from host.contract.servers import MAIN, Server

ROLES = Path(__file__).parents[3] / "roles"
FILES = {path.name: path for path in [*ROLES.glob("service/*.service"), *ROLES.glob("door/*.service")]}
PYTHON_SECONDS = 0.125  # until a program has started
PAUSES = [2, 4, 6, 11, 20, 35, 61, 108, 192, 339, 600]  # as RestartSteps spreads them


@cache
def settings_of(name):
    found = defaultdict(list)
    for key, value in re.findall(r"^(\w+)=(.*)", FILES[re.sub("@.*[.]", ".", name)].read_text(), re.MULTILINE):
        if not key.startswith("Exec"):
            found[key] += value.split()
        elif "supervisor.pyz" in value:
            found[key].append(value.split()[-1])
    return found


@dataclass
class Unit:
    name: str
    state: str = "inactive"
    job: str = ""  # "start", "stop" or "restart"
    is_enabled: bool = False
    has_failed: bool = False  # in this start
    restarts: int = 0
    invocation: int = 0

    @property
    def server(self):
        return Server(self.name.partition("@")[2].removesuffix(".service") or MAIN.name)

    @property
    def is_down(self):
        return self.state in ("inactive", "failed")

    def is_told_to_stop(self):
        return self.job in ("stop", "restart")


class Systemd:
    def __init__(self, box):
        self.box, self.units, self.is_shutting_down = box, {}, False

    def unit(self, name):
        return self.units.get(name) or self.units.setdefault(name, Unit(name))

    def boot(self):
        enabled = [unit.name for unit in self.units.values() if unit.is_enabled]
        self.units, self.is_shutting_down = {name: Unit(name, is_enabled=True) for name in enabled}, False
        for name in enabled:
            self.order("start", name)

    def resume(self):
        """After the box was restored from a copy, which holds no processes."""
        for unit in self.units.values():
            if not unit.is_down:
                self._follow(unit)

    def shut_down(self):
        """The sentinel goes last."""
        self.is_shutting_down = True
        for unit in sorted(self.units.values(), key=lambda unit: "sentinel" in unit.name):
            self.order("stop", unit.name)
            self.box.clock.wait(until=lambda unit=unit: unit.is_down)

    def systemctl(self, verb, *words):
        """The exit status and the output."""
        unit = self.unit(words[-1])
        if verb == "show":
            shown = {
                "ActiveState": "activating" if unit.state == "auto-restart" else unit.state,
                "SubState": unit.state,
                "Job": unit.job,
                "NRestarts": unit.restarts,
                "UnitFileState": "enabled" if unit.is_enabled else "disabled",
            }
            return 0, "".join(f"{name}={shown[name]}\n" for name in words[0].partition("=")[2].split(","))
        if verb == "reset-failed":
            unit.restarts = 0
            return 0, ""
        can_fail = unit.name == unit.server.unit and "--no-block" not in words
        if self.box.effect(f"systemctl {verb} {unit.name}", can_fail):
            return 1, ""
        if verb in ("enable", "disable"):
            unit.is_enabled = verb == "enable"
            return 0, ""
        if self.is_shutting_down and verb != "stop":
            return 1, ""
        self.order(verb, unit.name)
        if "--no-block" in words:
            return 0, ""
        self.box.clock.wait(until=lambda: not unit.job)
        return int(verb != "stop" and unit.has_failed), ""

    def order(self, job, name):
        unit = self.unit(name)
        if job != "stop":
            for wanted in FILES.keys() & settings_of(name)["Wants"]:
                self.order("start", wanted)
        if not unit.is_down:
            if job != "start" or unit.state != "active":
                unit.job = "restart" if job == "start" and unit.is_told_to_stop() else job
        elif job != "stop":
            unit.job, unit.state, unit.restarts = "start", "activating", 0
            self._follow(unit)

    def _follow(self, unit):
        def follow():
            while not unit.is_down:
                steps[unit.state](unit)

        steps = {"activating": self._start, "active": self._run, "deactivating": self._end, "auto-restart": self._pause}
        self.box.clock.spawn("systemd", follow)

    def _start(self, unit):
        unit.invocation += 1
        unit.has_failed = not self._execute(unit, "ExecStartPre", unit.is_told_to_stop)
        unit.state = "deactivating" if unit.has_failed or unit.is_told_to_stop() else "active"
        if unit.state == "active":
            unit.job = ""

    def _run(self, unit):
        clock, commands = self.box.clock, settings_of(unit.name)["ExecStart"]
        main = self._spawn(unit, commands[0]) if commands else clock.spawn("another program", clock.wait)
        clock.wait(until=lambda: main.has_ended or unit.is_told_to_stop())
        unit.state, unit.has_failed = "deactivating", main.has_failed
        if not main.has_failed:
            self._execute(unit, "ExecStop")
        main.kill()
        if unit.name == unit.server.unit:
            self.box.engines.end(unit.server, "stopped")

    def _end(self, unit):
        self._execute(unit, "ExecStopPost")
        policy = settings_of(unit.name)["Restart"]
        if unit.job == "restart":
            unit.state, unit.job = "activating", "start"
        elif unit.job != "stop" and (policy == ["always"] or (policy == ["on-failure"] and unit.has_failed)):
            unit.state, unit.job = "auto-restart", ""
        else:
            unit.state, unit.job = "inactive", ""

    def _pause(self, unit):
        grows = settings_of(unit.name)["RestartSteps"]
        self.box.clock.wait(PAUSES[min(unit.restarts, len(PAUSES) - 1) if grows else 0], unit.is_told_to_stop)
        if unit.job == "stop":
            unit.state, unit.job = "inactive", ""
        else:
            unit.state, unit.job, unit.restarts = "activating", "start", unit.restarts + 1

    def _execute(self, unit, key, is_cut_short=lambda: False):
        """Whether all of those commands went well."""
        for command in settings_of(unit.name)[key]:
            process = self._spawn(unit, command)
            self.box.clock.wait(until=lambda process=process: process.has_ended or is_cut_short())
            process.kill()
            if process.has_failed:
                return False
        return True

    def _spawn(self, unit, command):
        def work():
            self.box.clock.wait(PYTHON_SECONDS)
            if command == "serve":
                self.box.engines.serve(unit.server)
            elif command in program.FOR_A_SERVERS_UNITS:
                program.FOR_A_SERVERS_UNITS[command](unit.server)
            else:
                program.FOR_OTHER_UNITS[command]()

        return self.box.clock.spawn(command, work, {"INVOCATION_ID": f"{self.box.boots}-{unit.invocation}"})
