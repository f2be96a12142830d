"""A server: one engine, with its own units, state and releases. What servers share is in paths.py."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from . import paths

FURTHER = "servers"  # the folder that holds each further server's own
ENGINE_PORT = 28800
NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,47}"  # it becomes part of units, paths, URLs and HAProxy's configuration
TAKEN_NAMES = ("main", "v1", "v2", "inference", "sparkwright")  # /NAME/ would hide routes


@dataclass(frozen=True)
class Server:
    name: str

    @property
    def is_main(self) -> bool:
        return self == MAIN

    @property
    def root(self) -> Path:
        """Its own folder within each of the kit's: in /opt, /var/lib and /run."""
        return Path() if self.is_main else Path(FURTHER, self.name)

    @property
    def address(self) -> str:
        """Each engine has a loopback address of its own, so no port has to be handed out."""
        octets = hashlib.sha256(self.name.encode()).digest()[:3]
        return "127.0.0.1" if self.is_main else "127." + ".".join(str(1 + octet % 254) for octet in octets)

    @property
    def url(self) -> str:
        """Of its engine, past the door."""
        return f"http://{self.address}:{ENGINE_PORT}"

    @property
    def listening_arguments(self) -> list[str]:
        return ["--host", self.address, "--port", str(ENGINE_PORT)]

    @property
    def unit(self) -> str:
        return self._unit("vllm")

    @property
    def activate_unit(self) -> str:
        return self._unit("activate")

    @property
    def verify_unit(self) -> str:
        return self._unit("verify")

    @property
    def releases(self) -> Path:
        return paths.OPT / self.root / "releases"

    @property
    def current(self) -> Path:
        return paths.OPT / self.root / "current"

    @property
    def state(self) -> Path:
        return paths.VAR / self.root / "state.json"

    @property
    def state_copy(self) -> Path:
        return paths.VAR / self.root / "state.copy.json"

    @property
    def reports(self) -> Path:
        return paths.VAR / self.root / "reports"

    @property
    def verifications(self) -> Path:
        return paths.VAR / self.root / "verifications"

    @property
    def run(self) -> Path:
        """It is in memory, so it can be written when the disk is full."""
        return paths.RUN / self.root

    @property
    def unsaved_state(self) -> Path:
        return self.run / "state.json"

    @property
    def unsaved_reports(self) -> Path:
        return self.run / "reports"

    @property
    def current_this_boot(self) -> Path:
        return self.run / "current"

    @property
    def offered(self) -> Path:
        """A link to the release whose budgets and limits people get. The current one may still be in its gate."""
        return self.run / "offered"

    @property
    def ready(self) -> Path:
        """Exists while routers may send this server requests."""
        return self.run / "ready"

    @property
    def door(self) -> Path:
        """Holds "open" or "stopped". Requests wait while there is no such file."""
        return self.run / "door/state"

    @property
    def guard_notes(self) -> Path:
        """Its unit's RuntimeDirectory."""
        return paths.RUN.with_name("sparkwright-guard" + ("" if self.is_main else self.name))

    def on(self, host: str) -> str:
        """Its label in what the controller prints."""
        return host if self.is_main else f"{host}/{self.name}"

    def _unit(self, kind: str) -> str:
        return f"sparkwright-{kind}{'' if self.is_main else '@' + self.name}.service"


MAIN = Server("main")
