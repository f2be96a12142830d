"""A release on the host: its folder, its manifest, and running a program as the service would."""

import hashlib
import json
import pwd
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import machine, paths, state, store
from .errors import Problem, redact
from .memory import Demand, MemoryRules

MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Release:
    id: str
    runtime: str
    checkpoint: dict[str, Any]
    arguments: list[str]
    environment: dict[str, str]
    secret_environment: list[str]
    url: str
    bind: str
    port: int
    model: str
    gate: list[str]
    memory: dict[str, Any]
    start_timeout: int
    stall_timeout: int
    files: dict[str, str]

    @property
    def folder(self) -> Path:
        return paths.RELEASES / self.id

    @property
    def bin(self) -> Path:
        return paths.RUNTIMES / self.runtime / "bin"

    @property
    def compile_cache(self) -> Path:
        """Outlives the release, but never serves another runtime or driver."""
        return paths.COMPILE_CACHES / f"{self.runtime}-{machine.fingerprint()['driver']}"

    @property
    def demand(self) -> Demand:
        return Demand(**{**self.memory, "rules": MemoryRules(**self.memory["rules"])})

    def process_environment(self) -> dict[str, str]:
        return {
            # Kernels are compiled at first start, by ninja from the runtime and nvcc from CUDA.
            "PATH": f"{self.bin}:/usr/local/cuda/bin:/usr/local/bin:/usr/bin:/bin",
            "HOME": str(self.compile_cache),
            "LANG": "C.UTF-8",
            "PYTHONUNBUFFERED": "1",
            **self.environment,
            "PYTHONPATH": str(self.folder / "lib"),
            "SPARKWRIGHT_GUARD_CONFIG": str(self.folder / "guard.json"),
        }

    def python(self, *arguments: str | Path) -> subprocess.Popen[str]:
        """The runtime's Python as the service user, with both output streams in `stdout`."""
        own(self.compile_cache)
        return subprocess.Popen(
            [self.bin / "python", *arguments],
            cwd=self.folder,
            env=self.process_environment(),
            user=paths.USER,
            group=paths.USER,
            extra_groups=[],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )

    def redact(self, text: str) -> str:
        return redact(text, (self.environment[name] for name in self.secret_environment))


def own(folder: Path) -> None:
    """A folder that the service user may write."""
    folder.mkdir(parents=True, exist_ok=True)
    shutil.chown(folder, paths.USER, paths.USER)


def load(release_id: str) -> Release:
    manifest = store.read(paths.RELEASES / release_id / MANIFEST)
    if manifest is None:
        raise Problem(f"There is no release {release_id} on this host. `sparkwright status` lists them.")
    return Release(id=release_id, **manifest)


def current_id() -> str | None:
    return paths.CURRENT.readlink().name if paths.CURRENT.is_symlink() else None


def id_of(manifest: bytes) -> str:
    """The manifest holds every input, the hashes of the other files included."""
    return hashlib.sha256(manifest).hexdigest()[:12]


def intact(release_id: str) -> bool:
    folder = paths.RELEASES / release_id
    try:
        manifest = (folder / MANIFEST).read_bytes()
        return id_of(manifest) == release_id and all(
            hashlib.sha256((folder / name).read_bytes()).hexdigest() == digest
            for name, digest in json.loads(manifest)["files"].items()
        )
    except OSError:
        return False


def stage(files: Mapping[str, str]) -> None:
    """Writes a release beside the running one, or replaces a copy that was edited by hand."""
    release_id = id_of(files[MANIFEST].encode())
    folder, draft = paths.RELEASES / release_id, paths.RELEASES / ".draft"
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(mode=0o750)  # the environment may hold secrets
    shutil.chown(draft, group=pwd.getpwnam(paths.USER).pw_gid)
    for name, text in files.items():
        (draft / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).write_bytes(text.encode())
    store.flush(draft)
    if folder.exists():
        with state.edit() as host_state:
            host_state.verdicts[release_id] = state.Verdict(False, "its files were edited on the host, and restored")
        shutil.rmtree(folder)
    draft.rename(folder)
