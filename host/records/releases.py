"""A release on the host: its folder, its manifest, and running a program as the service would."""

import hashlib
import json
import re
import shutil
import subprocess
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from host.contract import paths
from host.contract.errors import Problem
from host.contract.manifest import MANIFEST, NODE_ADDRESS, SETTINGS, TEMPLATE, Manifest, id_of, secrets_id
from host.contract.replies import Description
from host.contract.secrecy import redact, secrets_among
from host.contract.servers import MAIN, Server
from host.contract.state import Verdict
from host.system import machine

from . import cluster, state, store


@dataclass(frozen=True)
class Release(Manifest):
    id: str
    server: Server = MAIN

    @property
    def rank(self) -> int | None:
        """This host's among the release's nodes, if it is one of them."""
        own = self.environment.get(NODE_ADDRESS, "")
        return self.addresses.index(own) if own in self.addresses else None

    @property
    def node(self) -> str | None:
        """Of a cluster's release, only the head starts by itself, and has an API."""
        if not self.nodes:
            return None
        return "head" if self.rank == 0 else "worker"

    @property
    def workers(self) -> list[str]:
        """The addresses of the nodes that this host starts, checks and stops with itself."""
        return self.addresses[1:] if self.rank == 0 else []

    @property
    def is_behind_the_door(self) -> bool:
        return self.url == self.server.url

    @property
    def folder(self) -> Path:
        return self.server.releases / self.id

    @property
    def bin(self) -> Path:
        return paths.RUNTIMES / self.runtime / "bin"

    @property
    def vllm_version(self) -> str:
        return "".join(re.findall(r"^vllm==(\S+)", (self.bin.parent / paths.LOCK).read_text(), re.MULTILINE))

    @property
    def checkpoint_name(self) -> str:
        """A directory has no commit, so its files' hashes stand in for one."""
        version = self.checkpoint.commit or id_of(json.dumps(self.checkpoint.files))
        return f"{self.checkpoint.model}@{version[:12]}"

    @property
    def compile_cache(self) -> Path:
        """Outlives the release, but never serves another runtime or driver."""
        return paths.COMPILE_CACHES / f"{self.runtime}-{machine.driver()}"

    def make_compile_cache(self) -> None:
        with suppress(OSError):  # on a full disk, vLLM may still manage without it
            own(self.compile_cache)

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
        self.make_compile_cache()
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
        variables = [self.environment[name] for name in self.secret_environment]
        return redact(text, [*variables, *secrets_among(self.arguments)])


def own(folder: Path) -> None:
    """A folder that the service user may write."""
    folder.mkdir(parents=True, exist_ok=True)
    shutil.chown(folder, paths.USER, paths.USER)


def load(server: Server, release_id: str) -> Release:
    """As it starts now. A release from before the door keeps its own address until the host has a door."""
    stored = as_stored(server, release_id)
    if stored.url and not paths.DOOR_SETTINGS.exists():
        return stored
    cache = stored.memory.cache_arguments(machine.total_and_available()[0])
    return replace(stored, url=server.url, arguments=[*stored.arguments, *cache, *server.listening_arguments])


def as_stored(server: Server, release_id: str) -> Release:
    manifest = store.read_if_whole(server.releases / release_id / MANIFEST, Manifest)
    if manifest is None and (server.releases / release_id).is_dir():
        raise Problem(f"The manifest of {release_id} is damaged or gone. Deploy again to restore it.")
    if manifest is None:
        raise Problem(f"There is no release {release_id} on this host. `sparkwright status` lists them.")
    for address, line in zip(manifest.addresses, manifest.nodes.values(), strict=True):
        if address == cluster.link().address:
            manifest.arguments.extend(line.arguments)
            manifest.environment.update(line.environment)
    return Release(**vars(manifest), id=release_id, server=server)


def all_readable(server: Server) -> list[Release]:
    found = []
    for folder in server.releases.glob("*"):
        with suppress(Problem, OSError):
            found.append(load(server, folder.name))
    return found


def current_id(server: Server) -> str | None:
    links = (server.current_this_boot, server.current)
    return next((link.readlink().name for link in links if link.is_symlink()), None)


def make_current(release: Release) -> None:
    store.link(release.server.current_this_boot, release.folder)
    mend_link(release.server)


def forget_current(server: Server) -> None:
    server.current_this_boot.unlink(missing_ok=True)
    server.current.unlink(missing_ok=True)


def mend_link(server: Server) -> None:
    """The link on the disk follows the one in memory, as soon as it can be written."""
    with suppress(OSError):
        folder = server.current_this_boot.readlink()
        if not server.current.is_symlink() or server.current.readlink() != folder:
            store.link(server.current, folder)


def intact(server: Server, release_id: str) -> bool:
    return not edited(server, release_id)


def edited(server: Server, release_id: str) -> list[str]:
    """The files that were changed, added or removed since the release was placed."""
    folder = server.releases / release_id
    files = (path for path in folder.rglob("*") if path.is_file() and path.parent.name != "__pycache__")
    found = {str(path).removeprefix(f"{folder}/"): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}
    found.pop(SETTINGS, None)
    if found.pop(MANIFEST, "")[:12] != release_id:
        return [MANIFEST]
    return sorted({name for name, _ in found.items() ^ load(server, release_id).files.items()})


def describe(server: Server, release_id: str) -> Description:
    folder, changed = server.releases / release_id, edited(server, release_id)
    found = None if MANIFEST in changed else load(server, release_id)
    return Description(
        edited=changed,
        checkpoint=found.checkpoint if found else None,
        secrets=secrets_id({name: found.environment[name] for name in found.secret_environment} if found else {}),
        settings=store.read_if_whole(folder / SETTINGS, dict) or {},
        template=(folder / TEMPLATE).read_text("utf-8", "replace") if (folder / TEMPLATE).exists() else "",
        drafter=found.drafter if found else None,
    )


def distrust_current(server: Server, why: str) -> None:
    """The running engine may have read what was edited, so the next activation restarts it."""
    if current := current_id(server):
        state.judge(server, current, False, why)


def place(server: Server, files: dict[str, str]) -> None:
    """Writes a release beside the running one, or replaces a copy that was edited by hand."""
    release_id = id_of(files[MANIFEST])
    folder, draft = server.releases / release_id, server.releases / ".draft"
    with state.edit(server) as host_state:
        host_state.placed = sorted({*host_state.placed, release_id})
    shutil.rmtree(draft, ignore_errors=True)
    server.releases.mkdir(parents=True, exist_ok=True)
    draft.mkdir(mode=0o750)  # the environment may hold secrets
    shutil.chown(draft, group=paths.USER)
    for name, text in files.items():
        (draft / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).write_bytes(text.encode())
    store.flush(draft)
    if folder.exists():
        why = "its files were edited on the host, and restored"
        with state.edit(server) as host_state:  # a running engine may have loaded the edits, so no door opens to it
            host_state.judge(release_id, Verdict(False, why, state.now(), machine.fingerprint(), passed_before=False))
        shutil.rmtree(folder)
    draft.rename(folder)
