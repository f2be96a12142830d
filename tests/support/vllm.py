"""The real vLLM wheel on this machine's CPU, started with the unit's own command line."""

import hashlib
import json
import os
import platform
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import requests
from uv import find_uv_bin

from host.contract import versions
from rehearsal.cache import CACHE, exclusively
from sparkwright import KIT, release
from sparkwright.ports import free_port
from sparkwright.release import locks
from sparkwright.release import serve as command_line
from sparkwright.release.platforms import CPU
from sparkwright.settings import PREFIX, Settings
from tests.support.programs import from_conda_forge

OLDEST, NEWEST = versions.TESTED[0].version, versions.TESTED[-1].version

__all__ = ["CACHE", "Server", "ServerExited", "free_port", "make_drafter", "make_standin", "runtime_python", "serve"]


@dataclass
class Server:
    url: str
    key: str
    keys_file: Path
    model: str
    log: Path
    pid: int
    notes: Path | None = None
    version: str = OLDEST


class ServerExited(Exception):
    """Carries the log of a server that never became ready."""


@cache
def runtime_python(version=OLDEST):
    lock = locks.SHIPPED / locks.name(version, platform.machine())
    venv = CACHE / f"runtime-{hashlib.sha256(lock.read_bytes()).hexdigest()[:12]}"
    with exclusively(venv.name):
        if not (venv / "complete").exists():
            # Later locks need DGX OS's Python, which may be newer than this one.
            python = sys.executable if version == OLDEST else from_conda_forge("python-3.12", "python=3.12") / "python"
            uv = [find_uv_bin(), "--quiet"]
            subprocess.run([*uv, "venv", "--allow-existing", "--python", python, venv], check=True)
            sync = ["pip", "sync", "--python", venv, "--require-hashes", "--compile-bytecode", lock]
            subprocess.run([*uv, *sync], check=True)
            (venv / "complete").touch()
    return venv / "bin/python"


def make_standin(directory, *flags):
    subprocess.run([runtime_python(), "-m", "rehearsal.standin", directory, *flags], check=True, cwd=KIT)
    return Path(directory)


def make_drafter(model, directory):
    subprocess.run([runtime_python(), "-m", "rehearsal.drafter", model, directory], check=True, cwd=KIT)
    return Path(directory)


def write_shape(name, folder):
    subprocess.run([runtime_python(), "-m", "rehearsal.shapes", name, folder], check=True, cwd=KIT)
    return folder


@contextmanager
def serve(model_dir, *extra_args, guard=True, settings=None, restart_of=None, wait=True, vllm=None):
    """`guard=False` is stock vLLM with no key; a dict overrides entries of the guard's configuration.

    `restart_of` is a server that has ended. The new one has its key and, as under systemd, its runtime directory.
    `wait=False` is for a cluster's worker, which has no API.
    `vllm` is a command to run in place of this machine's vLLM.
    """
    values = {"platform": "cpu", "port": free_port(), "speculative_tokens": 0, "max_model_len": 32768}
    values |= {"memory_fraction": 0.1, "served_model_name": "stand-in"}
    values |= {name.removeprefix(PREFIX): value for name, value in (settings or {}).items()}
    resolved = Settings(model=str(model_dir), **values)
    args = [*command_line.arguments(resolved, str(model_dir), resolved.draft_model), *map(str, extra_args)]
    args += ["--host", str(resolved.bind), "--port", str(resolved.port)]
    if guard is False:
        for flag in {"--middleware", "--worker-extension-cls"}.intersection(args):
            del args[(at := args.index(flag)) : at + 2]

    # Under systemd the runtime directory is in memory. On a disk, the guard's notes would slow each request.
    with tempfile.TemporaryDirectory() as temporary, tempfile.TemporaryDirectory(dir="/dev/shm") as in_memory:
        folder, key = Path(temporary), restart_of.key if restart_of else secrets.token_urlsafe()
        notes = restart_of.notes if restart_of else Path(in_memory)
        (folder / "keys").write_text(key + "\n")
        (folder / "chat_template.jinja").write_text(release.template(resolved) or "", "utf-8")
        config = command_line.guard_config(resolved) | {
            "keys_file": str(folder / "keys"),
            "ready_file": str(folder / "ready"),
        }
        (folder / "guard.json").write_text(json.dumps(config | (guard if isinstance(guard, dict) else {})))
        (folder / "offered.json").symlink_to("guard.json")
        env = os.environ | command_line.environment(resolved)
        env |= {
            "PYTHONPATH": f"{KIT / 'host'}:{KIT / CPU.plugin}:{KIT}",
            "SPARKWRIGHT_GUARD_CONFIG": str(folder / "guard.json"),
            "SPARKWRIGHT_OFFERED_CONFIG": str(folder / "offered.json"),
            "RUNTIME_DIRECTORY": str(notes),
        }
        with (folder / "log").open("w") as log:
            command = [*(vllm or [runtime_python(resolved.vllm_version).with_name("vllm")]), "serve", *args]
            process = subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log, start_new_session=True)
        url = f"http://127.0.0.1:{resolved.port}"
        server = Server(url, key, folder / "keys", resolved.served_model_name, folder / "log", process.pid, notes)
        server.version = resolved.vllm_version
        try:
            if wait:
                _await_ready(server, process)
            yield server
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _await_ready(server, process):
    deadline = time.monotonic() + 900
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(requests.RequestException):
            if requests.get(f"{server.url}/health", timeout=5).ok:
                return
        time.sleep(0.3)
    raise ServerExited(server.log.read_text()[-8000:])
