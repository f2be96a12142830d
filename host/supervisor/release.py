"""A release on the host: its folder, its manifest, and running a program as the service would."""

import hashlib
import json
import pwd
import re
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import machine, paths, peer, state, store
from .errors import Problem, redact
from .memory import Demand, MemoryRules

MANIFEST = "manifest.json"
SETTINGS = "settings.json"  # what the inventory said, for `plan`; no part of the id


@dataclass(frozen=True)
class Release:
    id: str
    engine: str  # equal for releases that differ only in what a running engine can take up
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
    node: str | None = None  # "head" or "worker" in a cluster

    @property
    def folder(self) -> Path:
        return paths.RELEASES / self.id

    @property
    def bin(self) -> Path:
        return paths.RUNTIMES / self.runtime / "bin"

    @property
    def vllm_version(self) -> str:
        return "".join(re.findall(r"^vllm==(\S+)", (self.bin.parent / "lock.txt").read_text(), re.MULTILINE))

    @property
    def checkpoint_name(self) -> str:
        """A directory has no commit, so its files' hashes stand in for one."""
        version = self.checkpoint["commit"] or id_of(json.dumps(self.checkpoint["files"]).encode())
        return f"{self.checkpoint['model']}@{version[:12]}"

    @property
    def compile_cache(self) -> Path:
        """Outlives the release, but never serves another runtime or driver."""
        return paths.COMPILE_CACHES / f"{self.runtime}-{machine.fingerprint()['driver']}"

    @property
    def demand(self) -> Demand:
        rules = MemoryRules(**store.known_to(MemoryRules, self.memory["rules"]))
        return Demand(**store.known_to(Demand, self.memory | {"rules": rules}))

    def process_environment(self) -> dict[str, str]:
        return {
            # Kernels are compiled at first start, by ninja from the runtime and nvcc from CUDA.
            "PATH": f"{self.bin}:{paths.BIN}:/usr/local/cuda/bin:/usr/local/bin:/usr/bin:/bin",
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
    if nodes := manifest.pop("nodes"):
        manifest["node"] = "head" if peer.link().get("head") else "worker"
        manifest["arguments"] += nodes[manifest["node"]]["arguments"]
        manifest["environment"] |= nodes[manifest["node"]]["environment"]
    return Release(id=release_id, **manifest)


def current_id() -> str | None:
    return paths.CURRENT.readlink().name if paths.CURRENT.is_symlink() else None


def id_of(manifest: bytes) -> str:
    """The manifest holds every input, the hashes of the other files included."""
    return hashlib.sha256(manifest).hexdigest()[:12]


def intact(release_id: str) -> bool:
    return not edited(release_id)


def edited(release_id: str) -> list[str]:
    """The files that were changed, added or removed since the release was staged."""
    folder = paths.RELEASES / release_id
    files = (path for path in folder.rglob("*") if path.is_file() and path.parent.name != "__pycache__")
    found = {str(path.relative_to(folder)): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}
    found.pop(SETTINGS, None)
    if found.pop(MANIFEST, "")[:12] != release_id:
        return [MANIFEST]
    return sorted({name for name, _ in found.items() ^ load(release_id).files.items()})


def describe(release_id: str) -> dict[str, Any]:
    """What `plan` compares with. The values of the user's own variables stay on the host."""
    folder, changed = paths.RELEASES / release_id, edited(release_id)
    found = None if MANIFEST in changed else load(release_id)
    secrets = {name: found.environment[name] for name in found.secret_environment} if found else {}
    template = folder / "chat_template.jinja"
    return {
        "edited": changed,
        "engine": found and found.engine,
        "runtime": found and found.runtime,
        "checkpoint": found and found.checkpoint,
        "secrets": secrets_id(secrets),
        "settings": store.read(folder / SETTINGS) or {},
        "template": template.read_text("utf-8", "replace") if template.exists() else "",
    }


def secrets_id(variables: Mapping[str, str]) -> str:
    return id_of(json.dumps(variables, sort_keys=True).encode())


def distrust(release_id: str | None, why: str) -> None:
    """The running engine may have read what was edited, so the next activation restarts it."""
    if release_id:
        with state.edit() as host_state:
            host_state.verdicts[release_id] = state.Verdict(False, why)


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
        distrust(release_id, "its files were edited on the host, and restored")
        shutil.rmtree(folder)
    draft.rename(folder)
