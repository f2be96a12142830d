"""Provides a checkpoint, from the hub, a cluster's head or a directory on the host, and records its hashes."""

import shutil
from pathlib import Path
from typing import Any

from host.contract import paths
from host.contract.errors import Problem
from host.contract.wording import Say
from host.records import models_folder, store, weights

from . import download, from_head, hub


def provide(say: Say, model: str, revision: str, pinned: Any, bundled: Any, head: str | None = None) -> None:
    if model.startswith("/"):
        folder = Path(model)
        if not folder.is_dir():
            raise Problem(f"{model} is not a directory on the host. Correct spark_model.")
        say(f"Hashing the files in {model}")
        hashes = {name: weights.sha256(folder / name) for name in weights.stamps(folder)}
        store.write(weights.record_path(model, revision), weights.describe(model, None, folder, hashes))
        return

    models_folder.require()
    known = weights.recorded(model, revision)
    try:
        with hub.explained(model, revision):
            if bundled:
                commit, files = _unpack(model, bundled)
            elif head:
                commit, files = from_head.listing(say, head, model, revision)
            elif known:
                commit, files = hub.resolve(model, revision, pinned)
            else:
                commit, files = hub.resolve_patiently(say, model, revision, pinned)
    except hub.Unreachable:
        if known is None:
            raise
        say(f"The hub is unreachable: keeping {revision} at {known.commit}")
        return
    if known and known.commit == commit:
        return
    if commit != revision:
        gone = " is gone from the hub; the same files are in" if pinned else " is"
        say(f"{model}: {revision}{gone} commit {commit}")
    origin = from_head.origin(say, head, model, revision) if head else None
    with hub.explained(model, revision):
        folder, hashes = download.snapshot(say, paths.CHECKPOINTS, model, commit, files, origin)
    record = weights.describe(model, commit, folder, hashes)
    for name in (commit, revision):  # the commit's record remains for pruning when a branch has moved on
        store.write(weights.record_path(model, name), record)


def _unpack(model: str, bundled: dict[str, Any]) -> tuple[str, list[hub.HubFile]]:
    """Moves a bundle's files to where a download would have put them, so that nothing is left to download."""
    blobs = download.blobs_folder(paths.CHECKPOINTS, model)
    blobs.mkdir(parents=True, exist_ok=True)
    for sent in (paths.BUNDLE / bundled.get("part", "checkpoint")).glob("*"):
        shutil.move(sent, blobs / sent.name)
    return bundled["commit"], [hub.HubFile(**file) for file in bundled["files"]]
