"""Makes a bundle: collects each part, and writes the manifest."""

import re
from pathlib import Path

from host.contract.manifest import id_of
from host.contract.wording import Say
from sparkwright import user_files
from sparkwright.errors import BadInput
from sparkwright.inventory.target import Target
from sparkwright.release import locks, sources
from sparkwright.remote import connections, network

from . import collect, manifest


def require_usable(folder: Path) -> None:
    """The folder must be new, empty or an earlier bundle."""
    if folder.exists() and not folder.is_dir():
        raise BadInput(f"{folder} is not a folder. Name a new one.")
    names = {path.name for path in folder.glob("[!.]*")} - {manifest.NAME}
    if strangers := [name for name in names if not re.fullmatch(manifest.FOLDER, name)]:
        raise BadInput(f"{folder} holds {min(strangers)}, so it is no bundle. Name a new or empty folder.")


def one_for_all(targets: list[Target]) -> Target:
    """The first, if its bundle serves the others too."""
    first, *others = targets
    for other in others:
        for name in ("model", "model_revision", "draft_model", "draft_revision", "vllm_version", "also_serve"):
            if getattr(other.settings, name) != getattr(first.settings, name):
                raise BadInput(f"{first.name} and {other.name} differ in spark_{name}. Choose one with --limit.")
    return first


def make(
    target: Target, folder: Path, packages: list[str], architecture: str, python: str, say: Say
) -> manifest.Bundle:
    """With system packages, the target's own architecture and Python count."""
    folder.mkdir(parents=True, exist_ok=True)
    files: list[Path] = []
    checkpoints: dict[str, manifest.Checkpoint] = {}
    settings, system = target.settings, None
    if packages:
        say(f"Having {target.name} download the system packages")
        with connections.connected(target) as host:
            files, (architecture, python, system) = collect.packages(host, settings, packages, folder / "packages")
    pinned = {"tools": locks.tools()}
    for version in dict.fromkeys(each.vllm_version for each in target.servers.values()):
        if (path := locks.find(version, architecture, target.folder)) is None:
            raise BadInput(f"There is no lock of vLLM {version} for {architecture}.")
        pinned["wheels" if version == settings.vllm_version else f"wheels-{version}"] = user_files.read(path)
    with network.on_this_machine(settings):
        for part, lock in pinned.items():
            files += collect.wheels(lock, architecture, python, folder / part, say)
        for source in (source for source in sources.of_all(target.servers) if not source.is_directory):
            blobs, checkpoints[source.folder] = collect.checkpoint(source, folder / source.folder, say)
            files += blobs

    entries = {
        path.relative_to(folder).as_posix(): manifest.Entry(size=path.stat().st_size, sha256=manifest.sha256(path))
        for path in files
    }
    bundle = manifest.Bundle(
        architecture=architecture, python=python, os=system, locks=[id_of(lock) for lock in pinned.values()],
        checkpoint=checkpoints.pop("checkpoint", None), drafter=checkpoints.pop("drafter", None), further=checkpoints,
        files=entries, folder=folder,
    )  # fmt: skip
    manifest.write(bundle)
    return bundle
