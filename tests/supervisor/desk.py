"""The real supervisor in a temporary folder, with models of systemd, nft, the memory and the engine.

It shows that the supervisor does what its decisions say. That those effects work is for tests/host to show.
"""

import json
import shutil
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

from host.contract import paths, wire
from host.contract.manifest import MANIFEST, Checkpoint, Manifest, id_of
from host.contract.memory import GIB, Demand, MemoryRules
from host.contract.servers import MAIN
from host.installer import repair
from host.records import releases, state, store, weights
from host.server import draining, engine, forecast, gate, precheck, start
from host.supervisor import activation, status, verification
from host.system import firewall, machine, packages, systemd

MEMORY = Demand(MemoryRules(beside_pool=GIB, beside_weights=GIB, reserve=4 * GIB, floor=3 * GIB), fraction=0.5)
GATE = ["health", "tools"]


class Desk:
    def __init__(self, root, monkeypatch):
        self.available, self.system, self.boots = 100 * GIB, {"libc": "1"}, 0
        self.failing = set()  # the releases that fail the check `tools`
        self.started, self.killed, self.gates, self.rules = [], [], [], ""
        self.is_enabled, self.launched = False, []
        _move_paths(root, monkeypatch)
        for place, models in {
            systemd: {"systemctl": self._systemctl, "show": self._show, "forget_failures": id, "journal": _nothing},
            machine: {
                "total_and_available": lambda: (120 * GIB, self.available),
                "fingerprint": lambda: dict(self.system),
                "boot_id": lambda: str(self.boots),
                "drop_page_cache": _nothing,
            },
            packages: {"under_the_engine": lambda: dict(self.system), "installed": dict},
            engine: {"request": self._request, "kill": self._kill},
            gate: {"run_checks": self._run_checks},
            firewall: {"subprocess": SimpleNamespace(run=self._nft)},
            forecast: {"ask": _nothing},
            repair: {"run": lambda *_: False},
            precheck: {"_can_listen": _nothing},
            start: {"MEMORY_WAIT_SECONDS": 0},
            draining: {"POLL_SECONDS": 0},
            store: {"flush": _nothing},
            shutil: {"chown": lambda *_, **__: None},
        }.items():
            for name, model in models.items():
                monkeypatch.setattr(place, name, model)
        monkeypatch.setenv("INVOCATION_ID", "")
        self._monkeypatch = monkeypatch
        for folder in (paths.RUN, paths.VAR, MAIN.releases, paths.RUNTIMES / "runtime/bin"):
            folder.mkdir(parents=True)
        (paths.RUNTIMES / "runtime/bin/vllm").touch()
        (paths.RUNTIMES / "runtime" / paths.LOCK).touch()

    def place(self, name):
        """A release with an engine and a downloaded checkpoint of its own."""
        manifest = Manifest(
            **{"arguments": [], "environment": {}, "secret_environment": [], "nodes": {}, "files": {}, "model": name},
            **{"engine": name, "runtime": "runtime", "checkpoint": _download(name), "gate": GATE, "memory": MEMORY},
            start_timeout=60,
            stall_timeout=60,
        )
        text = wire.dump({"format": store.FORMAT} | vars(manifest))
        releases.place(MAIN, {MANIFEST: text})
        return id_of(text)

    def activate(self, release_id):
        """Without an id, it rolls back. Returns the outcome."""
        activation.request(MAIN, release_id, "ann")
        activation.run(MAIN)
        return state.load(MAIN).activations[-1].outcome

    def deploy(self, name):
        release_id = self.place(name)
        assert self.activate(release_id) == "confirmed"
        return release_id

    def verify(self, *only):
        verification.request(MAIN, list(only), new_baseline=True)
        self.run_the_verify_unit()

    def run_the_verify_unit(self):
        try:
            verification.run(MAIN)
        finally:
            verification.forget_request(MAIN)

    def cut_the_power(self):
        """The engine's unit then begins its start."""
        self.boots += 1
        shutil.rmtree(paths.RUN)
        paths.RUN.mkdir()
        self._systemctl("start", MAIN.unit)

    def status(self):
        return status.status(MAIN)

    def _systemctl(self, verb, *arguments):
        if "--no-block" in arguments:
            self.launched.append(arguments[-1])
        elif arguments[-1] != MAIN.unit:
            pass
        elif verb == "start":
            self._monkeypatch.setenv("INVOCATION_ID", str(time.monotonic_ns()))
            start.before(MAIN)
            self.started.append(engine.running(MAIN).release)
        elif verb == "stop":
            draining.before_stop(MAIN)
            start.after(MAIN)
        else:
            self.is_enabled = verb == "enable"

    def _show(self, unit, *_):
        is_active = unit == MAIN.unit and engine.running(MAIN)
        shown = {"ActiveState": "active" if is_active else "inactive", "Job": "", "NRestarts": "0"}
        return shown | {"UnitFileState": "enabled" if self.is_enabled else "disabled"}

    def _request(self, served, route, *_, **__):
        return 200 if engine.running(MAIN) else None, "[]"

    def _kill(self, server):
        self.killed.append(engine.running(MAIN).release)
        start.after(MAIN)

    def _nft(self, command, input, **_):
        self.rules = input
        return subprocess.CompletedProcess(command, 0)

    def _run_checks(self, served, report, selection, say):
        names = selection[1].split(",") if selection[0] == "--only" else [] if len(selection) == 1 else GATE
        failed = {"tools"}.intersection(names) if served.id in self.failing else set()
        checks = [{"name": name, "status": "fail" if name in failed else "pass"} for name in names]
        checks = [check | {"detail": "", "figures": {}} for check in checks]
        self.gates += [served.id] if names == GATE else []
        report.parent.mkdir(parents=True, exist_ok=True)
        report.write_text(json.dumps({"format": 1, "passed": not failed, "checks": checks}))
        return not failed


def _move_paths(root, monkeypatch):
    for name, path in list(vars(paths).items()):
        if isinstance(path, Path):
            monkeypatch.setattr(paths, name, root / path.relative_to("/"))


def _download(model):
    """In the hub's layout."""
    folder = paths.CHECKPOINTS / f"models--{model}"
    blob, link = folder / "blobs/1", folder / "snapshots/commit/model.safetensors"
    for path in (blob, link):
        path.parent.mkdir(parents=True)
    blob.write_text(model)
    link.symlink_to(blob)
    checkpoint = Checkpoint(model, "commit", str(link.parent), {link.name: weights.sha256(blob)}, 1)
    store.write(weights.record_path(model, "main"), weights.Record(checkpoint, weights.stamps(link.parent)))
    return checkpoint


def _nothing(*_):
    return []
