"""Records of checkpoints: where each is, and its files' hashes."""

import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path

from host.contract import paths
from host.contract.errors import Problem
from host.contract.manifest import MODULE_FILE, Checkpoint

from . import store


@dataclass(frozen=True)
class Record:
    checkpoint: Checkpoint
    stamps: dict[str, list[int]]


def record_path(model: str, revision: str) -> Path:
    return paths.CHECKPOINT_RECORDS / f"{hashlib.sha256(f'{model}@{revision}'.encode()).hexdigest()[:16]}.json"


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamps(folder: Path) -> dict[str, list[int]]:
    """Sizes and times, by which a deploy sees that nothing changed without reading 22 GB."""
    return {name: [path.stat().st_size, path.stat().st_mtime_ns] for name, path in files_in(folder).items()}


def files_in(folder: Path) -> dict[str, Path]:
    """Those that belong to a checkpoint, by their names in it."""
    found = {str(path.relative_to(folder)): path for path in sorted([*folder.glob("[!.]*"), *folder.glob("[0-9]*/*")])}
    return {name: path for name, path in found.items() if path.is_file() and re.fullmatch(f"[^/]+|{MODULE_FILE}", name)}


def describe(model: str, commit: str | None, folder: Path, hashes: dict[str, str]) -> Record:
    if "config.json" not in hashes or not any(name.endswith(".safetensors") for name in hashes):
        raise Problem(f"{model} has no config.json with .safetensors weights beside it. Correct spark_model.")
    try:
        json.loads((folder / "config.json").read_bytes())
    except ValueError as error:
        raise Problem(f"config.json of {model} is not JSON ({error}). Replace that file.") from error
    weight_bytes = sum((folder / name).stat().st_size for name in hashes if name.endswith(".safetensors"))
    return Record(Checkpoint(model, commit, str(folder), hashes, weight_bytes), stamps(folder))


def recorded(model: str, revision: str) -> Checkpoint | None:
    """The checkpoint, if its files still look as they did when they were hashed."""
    record = store.read_if_whole(record_path(model, revision), Record)
    if record and record.stamps and record.stamps == stamps(Path(record.checkpoint.path)):
        return record.checkpoint
    return None


def dimensions(checkpoint: Checkpoint) -> dict[str, int]:
    """The whole numbers of its config.json. A model that also sees has those of its text in a part of their own."""
    try:
        config = json.loads(Path(checkpoint.path, "config.json").read_bytes())
        found = config | (config.get("text_config") or config.get("llm_config") or {})
    except (ValueError, TypeError, AttributeError):  # the dry run says what is wrong with it
        return {}
    return {name: value for name, value in found.items() if type(value) is int}


def all_recorded() -> dict[Path, Checkpoint]:
    files = paths.CHECKPOINT_RECORDS.glob("*.json")
    return {path: record.checkpoint for path in files if (record := store.read_if_whole(path, Record))}


def check_hashes(checkpoint: Checkpoint) -> None:
    """Reads every byte, as damage on a disk changes neither size nor time."""
    for name, digest in checkpoint.files.items():
        path = Path(checkpoint.path, name)
        if not path.is_file() or sha256(path) != digest:
            _distrust(checkpoint.path)
            fault = "has changed since it was hashed" if path.exists() else "is missing"
            remedy = "Deploy again to fetch it" if checkpoint.commit else "Restore it, or deploy it as it is now"
            raise Problem(f"{path} {fault}. {remedy}.")


def _distrust(folder: str) -> None:
    for path, checkpoint in all_recorded().items():
        if checkpoint.path == folder:
            store.write(path, Record(checkpoint, stamps={}))
