"""What a bundle holds, and whether it is whole."""

import hashlib
import os
import re
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, StringConstraints, ValidationError

from host.contract import servers
from host.contract.manifest import MODULE_FILE, id_of
from sparkwright import user_files
from sparkwright.errors import BadInput

NAME = "manifest.json"
PARTS = ("packages", "tools", "wheels", "checkpoint", "drafter")
AGAIN = "Copy the bundle again, or run `sparkwright bundle` on its folder"
# A further server's checkpoints are in folders such as checkpoint-NAME, and another vLLM's wheels in wheels-VERSION.
FOLDER = rf"(?:{'|'.join(PARTS)})(?:-{servers.NAME})?"
# These become paths on the host, written as root.
FileName = Annotated[str, StringConstraints(pattern=rf"^{FOLDER}/[A-Za-z0-9_][A-Za-z0-9_.+~!-]*$")]
Digest = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{40,64}$")]


class Entry(BaseModel):
    size: int
    sha256: Digest


class HubEntry(BaseModel):
    name: Annotated[str, StringConstraints(pattern=rf"^(?:[^./][^/]*|{MODULE_FILE})$")]
    size: int
    blob: Digest
    sha256: Digest | None


class Checkpoint(BaseModel):
    model: str
    revision: str
    commit: Digest
    files: list[HubEntry]


class Bundle(BaseModel):
    format: Literal[1] = 1
    architecture: str
    python: str
    os: str | None  # of its system packages, if it has any
    locks: list[str]  # ids of the tools' lock and each runtime's
    checkpoint: Checkpoint | None
    drafter: Checkpoint | None = None  # stored only if there is one
    further: dict[str, Checkpoint] = {}  # the further servers', by folder; likewise
    files: dict[FileName, Entry]
    folder: Path = Field(Path(), exclude=True)

    def holds(self, folder: str) -> Checkpoint | None:
        return {"checkpoint": self.checkpoint, "drafter": self.drafter, **self.further}.get(folder)

    def wheels_of(self, version: str) -> str:
        """The folder that has that vLLM, if any does."""
        own = f"wheels-{version}"
        return own if any(name.startswith(f"{own}/") for name in self.files) else "wheels"

    def has_vllm(self, version: str) -> bool:
        return any(name.startswith(f"{self.wheels_of(version)}/vllm-{version}-") for name in self.files)

    def lock_of(self, part: str, kits_lock: str) -> str:
        """The kit's lock if the bundle was made from it, and otherwise one that pins the bundle's own wheels."""
        if id_of(kits_lock) in self.locks:
            return kits_lock
        pins = []
        for name, entry in sorted(self.files.items()):
            if wheel := re.match(rf"{re.escape(part)}/([^-]+)-([^-]+)-.*\.whl$", name):
                pins.append(f"{wheel[1]}=={wheel[2]} --hash=sha256:{entry.sha256}\n")
        return "".join(pins)

    def check_hashes(self, names: list[str]) -> None:
        """Reads every byte of these files."""
        for name in names:
            if sha256(self.folder / name) != self.files[name].sha256:
                raise BadInput(f"{self.folder / name} is damaged. {AGAIN}.")


@cache
def read(folder: Path) -> Bundle:
    """Checks that each file is there at its size, which is quick enough for every deploy."""
    if not os.access(folder / NAME, os.R_OK):
        raise BadInput(f"{folder / NAME} cannot be read. Name a folder that `sparkwright bundle` made")
    try:
        bundle = Bundle.model_validate_json(user_files.read(folder / NAME))
    except (BadInput, ValidationError) as error:
        raise BadInput(f"{folder / NAME} is damaged, or from a newer kit. {AGAIN}") from error
    for name, entry in bundle.files.items():
        if not (path := folder / name).is_file() or path.stat().st_size != entry.size:
            raise BadInput(f"{path} is {'incomplete' if path.exists() else 'missing'}. {AGAIN}")
    bundle.folder = folder
    return bundle


def write(bundle: Bundle) -> None:
    text = bundle.model_dump_json(
        indent=1, exclude={name for name in ("drafter", "further") if not getattr(bundle, name)}
    )
    user_files.write(bundle.folder / NAME, text)


def sha256(path: Path) -> str:
    found = path.stat()
    return _sha256(path, found.st_size, found.st_mtime_ns)


@cache  # several hosts share one bundle
def _sha256(path: Path, *_version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
