"""Downloads a commit's files into the Hugging Face cache layout, checking each against its hash."""

import errno
import hashlib
import io
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_url
from huggingface_hub.file_download import http_get, repo_folder_name
from huggingface_hub.utils import build_hf_headers

from host.supervisor import paths, store, weights
from host.supervisor.errors import Problem
from host.supervisor.memory import gib

from .hub import HubFile

REPORT_SECONDS = 5
Say = Callable[[str], None]


class Reporting(io.BufferedWriter):
    """Appends to a partial download, and says how far it is."""

    def __init__(self, path: Path, file: HubFile, say: Say) -> None:
        super().__init__(io.FileIO(path, "ab"))
        self.file, self.say = file, say
        self.mark = (time.monotonic(), self.tell())

    def write(self, chunk: Any) -> int:
        written = super().write(chunk)
        seconds, done = time.monotonic() - self.mark[0], self.tell()
        if seconds >= REPORT_SECONDS and (rate := (done - self.mark[1]) / seconds) > 0:
            left = f"{rate / 1e6:.1f} MB/s, {(self.file.size - done) / rate / 60:.0f} min left"
            self.say(f"{self.file.name}: {done / 1e6:,.0f} of {self.file.size / 1e6:,.0f} MB, {left}")
            self.mark = (time.monotonic(), done)
        return written


def snapshot(say: Say, cache: Path, model: str, commit: str, files: list[HubFile]) -> tuple[Path, dict[str, str]]:
    """The snapshot's folder, and the sha256 of each file in it."""
    repository = cache / repo_folder_name(repo_id=model, repo_type="model")
    blobs, folder = repository / "blobs", repository / "snapshots" / commit
    hashes = {}
    try:
        blobs.mkdir(parents=True, exist_ok=True)
        _require_space(blobs, files)
        folder.mkdir(parents=True, exist_ok=True)
        for file in sorted(files, key=lambda file: file.size):  # a wrong small file ends it before the long wait
            blob = blobs / file.blob
            hashes[file.name] = _verified(blob, file) or _fetch(
                say, hf_hub_url(model, file.name, revision=commit), blob, file
            )
            store.link(folder / file.name, Path("../../blobs", file.blob))
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        for partial in blobs.glob(f"*{paths.PARTIAL}"):
            partial.unlink()  # the running server needs a disk with room
        raise Problem(
            f"The disk of {cache} filled up during the download. Free some space, and deploy again."
        ) from error
    store.flush(folder)
    return folder, hashes


def _require_space(blobs: Path, files: list[HubFile]) -> None:
    here = sum(path.stat().st_size for file in files for path in blobs.glob(f"{file.blob}*"))
    needed, free = sum(file.size for file in files) - here, shutil.disk_usage(blobs).free
    if needed > free:
        raise Problem(f"The disk of {blobs} is too full: the download needs {gib(needed)} and {gib(free)} is free.")


def _fetch(say: Say, url: str, blob: Path, file: HubFile) -> str:
    # hf_hub_download starts again from nothing in each new process, so we keep the partial file for its http_get.
    partial = blob.with_name(blob.name + paths.PARTIAL)
    with Reporting(partial, file, say) as target:
        resumed = target.tell()
        say(f"Resuming {file.name} at {resumed / 1e6:,.0f} MB" if resumed else f"Downloading {file.name}")
        if resumed < file.size:
            http_get(url, target, resume_size=resumed, headers=build_hf_headers())
    if digest := _verified(partial, file):
        partial.replace(blob)
        return digest
    partial.unlink()
    if resumed:  # a power cut can leave zeros in what was already here
        return _fetch(say, url, blob, file)
    raise Problem(f"{file.name} from the hub does not match its hash, and was discarded. Check spark_hf_endpoint.")


def _verified(path: Path, file: HubFile) -> str | None:
    """The file's sha256, if it is the file that was meant."""
    if not path.is_file() or path.stat().st_size != file.size:
        return None
    digest = weights.sha256(path)
    if file.sha256:
        return digest if digest == file.sha256 else None
    return digest if hashlib.sha1(b"blob %d\0" % file.size + path.read_bytes()).hexdigest() == file.blob else None
