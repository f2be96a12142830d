"""Runs slow work as transient units, so that a lost connection neither stops nor strands it."""

import importlib
import os
import subprocess
from pathlib import Path
from typing import Any

from host.supervisor import paths, store, systemd
from host.supervisor.errors import Problem, redact
from host.supervisor.progress import Progress

SYSTEM_CAS = Path("/etc/ssl/certs/ca-certificates.crt")
# The interpreter, module and function of each job. The hub client exists only among the tools.
JOBS = {
    "tools": (paths.PYTHON, "environments", "install_tools"),
    "runtime": (paths.PYTHON, "environments", "install_runtime"),
    "checkpoint": (str(paths.TOOLS / "bin/python"), "checkpoint", "provide"),
}


def start(name: str, spec: dict[str, Any]) -> None:
    """Joins the job if it is already doing this very work."""
    if systemd.is_busy(_unit(name)):
        if store.read(_file(name, "spec")) == spec:
            return
        systemd.systemctl("stop", _unit(name))
    store.write(_file(name, "spec"), spec, mode=0o600)
    _file(name, "result").unlink(missing_ok=True)
    Progress(name).reset()
    # Low priority, and first to be killed for memory: a server may be running beside it.
    command = [
        "systemd-run",
        "--quiet",
        "--collect",
        "--unit",
        _unit(name),
        "--nice=5",
        "--property=OOMScoreAdjust=1000",
    ]
    subprocess.run([*command, JOBS[name][0], "-I", paths.PROGRAM, "job", name], check=True)


def watch(name: str, seen: int) -> dict[str, Any]:
    def result() -> dict[str, Any] | None:
        if systemd.is_busy(_unit(name)):
            return None
        lost = {"error": f"The {name} job ended without a result; see `journalctl -u {_unit(name)}`. Deploy again."}
        return store.read(_file(name, "result")) or lost

    return Progress(name).watch(seen, result)


def run(name: str) -> None:
    spec = store.read(_file(name, "spec")) or {}
    cas = paths.RUN / f"{name}-cas.pem"
    cas.write_bytes(SYSTEM_CAS.read_bytes() + spec["extra_cas"].encode())
    os.environ.update(spec["environment"], SSL_CERT_FILE=str(cas), PIP_CERT=str(cas))
    _, module, function = JOBS[name]
    error = None
    try:
        getattr(importlib.import_module(f"{__package__}.{module}"), function)(Progress(name).say, **spec["arguments"])
    except (Problem, OSError) as problem:
        error = redact(str(problem), [spec["environment"].get("HF_TOKEN", "")])
    store.write(_file(name, "result"), {"error": error})
    _file(name, "spec").unlink()


def _unit(name: str) -> str:
    return f"sparkwright-job-{name}.service"


def _file(name: str, kind: str) -> Path:
    return paths.RUN / f"{name}-{kind}.json"
