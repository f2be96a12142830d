"""Runs slow work as transient units, so that a lost connection does not stop it."""

import os
import subprocess
from pathlib import Path

from host.contract import paths
from host.contract.calls import Job
from host.contract.errors import Problem
from host.contract.replies import Ending, News
from host.contract.secrecy import redact
from host.records import store
from host.records.progress import Progress
from host.system import systemd

from . import environments, moving

SYSTEM_CAS = Path("/etc/ssl/certs/ca-certificates.crt")


def start(job: Job) -> None:
    """Joins the job if it is already doing this very work."""
    unit = unit_of(job.name)
    if systemd.is_busy(unit):
        if store.read(_file(job.name, "job"), Job) == job:
            return
        systemd.systemctl("stop", unit)
    store.write(_file(job.name, "job"), job, mode=0o600)
    _file(job.name, "result").unlink(missing_ok=True)
    Progress(paths.RUN, job.name).reset()
    python = paths.TOOLS / "bin/python" if job.fetch else paths.PYTHON  # only the tools have the hub client
    beside_a_server = systemd.transient(unit, ["Nice=5", "OOMScoreAdjust=1000"])
    subprocess.run([*beside_a_server, python, "-I", paths.PROGRAM, "job", job.name], check=True)


def watch(name: str, seen: int) -> News[Ending]:
    lost = Ending(f"The {name} job ended without a result; see `journalctl -u {unit_of(name)}`. Deploy again.")
    progress = Progress(paths.RUN, name)
    return progress.watch_unit(seen, unit_of(name), lambda: store.read(_file(name, "result"), Ending) or lost)


def run(name: str) -> None:
    job, say, error = store.read(_file(name, "job"), Job), Progress(paths.RUN, name).say, None
    assert job
    changed = True
    cas = paths.RUN / f"{name}-cas.pem"
    cas.write_bytes(SYSTEM_CAS.read_bytes() + job.extra_cas.encode())
    os.environ.update(job.environment, SSL_CERT_FILE=str(cas), PIP_CERT=str(cas))
    try:
        if job.fetch:
            from . import checkpoint  # the hub client reads the environment on import

            checkpoint.provide(say, **vars(job.fetch))
        elif name == "models":
            if systemd.is_busy(unit_of("checkpoint")):  # an earlier deploy's, which writes to the old folder
                systemd.systemctl("stop", unit_of("checkpoint"))
            moving.move(Path(job.models_dir) if job.models_dir else None, say)
        elif job.install and name == "tools":
            environments.install_tools(say, job.install.lock, job.install.wheels)
        elif job.install:
            changed = environments.install_runtime(say, job.install.lock, job.install.wheels, job.install.thorough)
    except (Problem, OSError) as problem:
        error = redact(str(problem), [job.environment.get("HF_TOKEN", "")])
    store.write(_file(name, "result"), Ending(error, {"changed": changed}))
    _file(name, "job").unlink()


def unit_of(name: str) -> str:
    return f"sparkwright-job-{name}.service"


def _file(name: str, kind: str) -> Path:
    return paths.RUN / f"{name}-{kind}.json"
