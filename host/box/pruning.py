"""Removes what no kept release needs. Only what carries the kit's own record is ever touched."""

import re
import shutil
from contextlib import suppress
from pathlib import Path

from host.contract import paths
from host.contract.decisions.pruning import releases_to_keep
from host.contract.servers import Server
from host.records import models_folder, releases, reports, servers, state, weights
from host.server import engine

KEPT_REPORTS = 100


def unneeded(keep: int, arriving: dict[str, str] | None = None) -> list[Path]:
    """In the order of removal: records go last, so that an interrupted run is finished by the next.

    `arriving` has the releases, by their servers' names, that are to be counted as the last good ones.
    """
    on_this_box = servers.on_this_box()
    if any(state.load(server).pending for server in on_this_box):
        return []
    doomed, old_reports, kept, is_all_known = [], [], [], True
    for server in on_this_box:
        kept_ids = _releases_to_keep(server, keep, (arriving or {}).get(server.name))
        doomed += [server.releases / name for name in _on_disk(server) - kept_ids]
        doomed += [reports.of_warm_up(server, name) for name in _on_disk(server) - kept_ids]
        readable = [each for each in releases.all_readable(server) if each.id in kept_ids]
        kept += readable
        is_all_known &= len(readable) == len(kept_ids)
        old_reports += reports.oldest_first(server)[:-KEPT_REPORTS]
    if is_all_known:  # nobody knows what a release with a damaged manifest needs
        doomed += _unused_runtimes({each.runtime for each in kept})
    if is_all_known and not models_folder.is_missing():
        doomed += _unused_checkpoints({checkpoint.path for each in kept for checkpoint in each.checkpoints})
    return [*doomed, *(report.with_suffix("") for report in old_reports), *old_reports]


def prune(keep: int) -> None:
    doomed = unneeded(keep)
    for server in servers.on_this_box():
        on_disk = _on_disk(server)
        with state.edit(server) as server_state:  # first, so that the state never offers a release that is gone
            server_state.forget_all_but({name for name in on_disk if server.releases / name not in doomed}, on_disk)
    for path in doomed:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
        with suppress(OSError):  # not empty yet
            for folder in path.parents:
                if "snapshots" in (folder.parent.name, folder.parent.parent.name):
                    folder.rmdir()


def _releases_to_keep(server: Server, keep: int, arriving: str | None) -> set[str]:
    now, server_state = engine.running(server), state.load(server)
    if arriving:
        server_state.make_last_good(arriving)
    in_use = [releases.current_id(server), now.started_from if now else None]
    return releases_to_keep(server_state, _on_disk(server), in_use, keep)


def _on_disk(server: Server) -> set[str]:
    return {folder.name for folder in server.releases.glob("*/") if _is_id(folder.name)}


def _unused_runtimes(kept: set[str]) -> list[Path]:
    runtimes = (marker.parent for marker in paths.RUNTIMES.glob(f"*/{paths.MARKER}"))
    unused = [path for path in runtimes if _is_id(path.name) and path.name not in kept]
    caches = [cache for runtime in unused for cache in paths.COMPILE_CACHES.glob(f"{runtime.name}-*")]
    if unused and paths.UV_CACHE.exists():
        caches.append(paths.UV_CACHE)  # its hard links would keep the space taken
    return caches + unused


def _unused_checkpoints(kept_folders: set[str]) -> list[Path]:
    real_folders = {Path(folder).resolve() for folder in kept_folders}  # spark_models_dir gives each a second path
    unused = {path: it for path, it in weights.all_recorded().items() if Path(it.path).resolve() not in real_folders}
    # A record with no commit describes a directory of the user's.
    links = {Path(each.path, name) for each in unused.values() if each.commit for name in each.files}
    others = set(paths.CHECKPOINTS.glob("*/snapshots/*/**/*")) - links
    kept = (path for folder in kept_folders for path in weights.files_in(Path(folder)).values())
    needed = {path.resolve() for path in [*others, *kept]}
    blobs = {blob for link in links if (blob := link.resolve()).is_relative_to(paths.CHECKPOINTS.resolve())} - needed
    return [*sorted(blobs), *sorted(links), *paths.CHECKPOINTS.glob(f"*/blobs/*{paths.PARTIAL}"), *unused]


def _is_id(name: str) -> bool:
    return re.fullmatch(r"[0-9a-f]{12}", name) is not None
