"""What the kit keeps on the disk, how large it is, and which releases keep it."""

import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from host.contract import paths
from host.contract.decisions.activating import rollback_target
from host.contract.disk import Stored
from host.contract.errors import Problem
from host.records import models_folder, releases, servers, state, weights
from host.records.releases import Release
from host.system import machine

from . import pruning

Found = tuple[Stored, list[Path]]  # with no size yet, and its files


def stored() -> list[Stored]:
    """The unneeded ones are those that `free` removes."""
    models_folder.require()
    return _with_sizes(list(_everything({*pruning.unneeded(_up_to_the_way_back()), *_other_drivers_caches()})))


def to_be_pruned(keep: int, arriving: dict[str, str]) -> list[Stored]:
    """By a deploy that brings these releases, by their servers' names. They may well need some of it."""
    found = list(_everything(set(pruning.unneeded(keep, arriving))))
    return [each for each in _with_sizes(found) if each.is_unneeded] if any(x.is_unneeded for x, _ in found) else []


def free() -> None:
    pruning.prune(_up_to_the_way_back())
    for cache in _other_drivers_caches():
        shutil.rmtree(cache)


def _up_to_the_way_back() -> int:
    """How many good releases to keep. After a rollback, the next one goes past the release that was left."""
    keep = 2
    for server in servers.on_this_box():
        with suppress(Problem):
            server_state = state.load(server)
            keep = max(keep, server_state.good.index(rollback_target(server_state, releases.current_id(server))) + 1)
    return keep


def _other_drivers_caches() -> list[Path]:
    """None while no driver is loaded, as the one that comes back will want its own."""
    driver = machine.driver()
    return [cache for cache in paths.COMPILE_CACHES.glob("*-*") if driver not in ("none", cache.name.split("-", 1)[1])]


def _everything(doomed: set[Path]) -> Iterator[Found]:
    every = [each for server in servers.on_this_box() for each in releases.all_readable(server)]

    def kept_by(users: list[Release]) -> list[str]:
        return [_label(each) for each in users if each.folder not in doomed]

    for checkpoint, record in {each.path: (each, path) for path, each in weights.all_recorded().items()}.values():
        if checkpoint.commit:  # or it is a directory of the owner's
            users = [each for each in every if checkpoint.path in (used.path for used in each.checkpoints)]
            name, files = f"{checkpoint.model}@{checkpoint.commit[:12]}", checkpoint.files
            blobs = [Path(checkpoint.path, file).resolve() for file in files]
            yield (
                Stored("checkpoint", name, [checkpoint.model, checkpoint.path], 0, kept_by(users), record in doomed),
                blobs,
            )
    for folder in sorted(paths.RUNTIMES.glob("*")):
        users = [each for each in every if each.runtime == folder.name]
        version = "".join(found.stem.split("-")[1] for found in folder.glob("lib/*/site-packages/vllm-*.dist-info"))
        name = f"{folder.name} (vLLM {version or 'not installed'})"
        yield Stored("runtime", name, [folder.name], 0, kept_by(users), folder in doomed), [folder]
    for folder in sorted(paths.COMPILE_CACHES.glob("*-*")):
        runtime, driver = folder.name.split("-", 1)
        users = [each for each in every if each.compile_cache == folder]
        name = f"of kernels for {runtime} and driver {driver}"
        yield Stored("cache", name, [runtime], 0, kept_by(users), folder in doomed), [folder]
    yield Stored("cache", "of uv", [], 0, [], paths.UV_CACHE in doomed), [paths.UV_CACHE]
    for each in every:
        yield Stored("release", _label(each), [each.id], 0, [], each.folder in doomed), [each.folder]
    partial = list(paths.CHECKPOINTS.glob(f"*/blobs/*{paths.PARTIAL}"))
    yield Stored("other", "unfinished downloads", [], 0, [], doomed.issuperset(partial)), partial
    yield Stored("other", "the packages from before the last update", [], 0, [], False), [paths.OLD_PACKAGES]


def _label(release: Release) -> str:
    server = release.server
    name = release.id if server.is_main else f"{server.name}/{release.id}"
    return f"{name} (current)" if release.id == releases.current_id(server) else name


def _with_sizes(found: list[Found]) -> list[Stored]:
    """du counts a file with several names for the first of them, so what stays is measured first."""
    present = [(each, existing) for each, files in found if (existing := [file for file in files if file.exists()])]
    staying_first = sorted(present, key=lambda pair: pair[0].is_unneeded)
    listing = "".join(f"{file}\0" for _, files in staying_first for file in files)
    command = ["du", "--summarize", "--block-size=1", "--null", "--files0-from=-"]
    rows = subprocess.run(command, input=listing, capture_output=True, text=True).stdout.split("\0")[:-1]
    sizes = {Path(file): int(size) for size, file in (row.split("\t", 1) for row in rows)}
    return [replace(each, size=sum(sizes.pop(file, 0) for file in files)) for each, files in staying_first]
