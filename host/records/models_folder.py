"""Where the checkpoints are. With spark_models_dir their usual folder is a link, so no release notices a move."""

from pathlib import Path

from host.contract import paths
from host.contract.errors import Problem
from host.contract.manifest import Checkpoint
from host.contract.wording import missing_models

from . import store


def claimed() -> list[Path]:
    """The folders that the kit has taken for checkpoints. There is more than one only during a move."""
    return [Path(line) for line in store.text(paths.MODELS_FOLDERS).splitlines()]


def elsewhere() -> Path | None:
    """None also for a link that the owner has made."""
    target = paths.CHECKPOINTS.readlink() if paths.CHECKPOINTS.is_symlink() else None
    return target if target in claimed() else None


def is_missing() -> bool:
    """A mount point with no disk on it looks like an empty folder, but for the mark."""
    return (folder := elsewhere()) is not None and not (folder / paths.MODELS_MARK).exists()


def require() -> None:
    if is_missing():
        raise Problem(" ".join(missing_models(elsewhere())))


def require_for(checkpoints: list[Checkpoint]) -> None:
    if any(Path(checkpoint.path).is_relative_to(paths.CHECKPOINTS) for checkpoint in checkpoints):
        require()
