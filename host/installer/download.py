"""Downloads a commit's files into the Hugging Face cache layout, checking each against its hash."""

import errno
import fcntl
import hashlib
import io
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
from huggingface_hub import get_session, hf_hub_url
from huggingface_hub.file_download import repo_folder_name
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status

from host.contract import paths
from host.contract.errors import Problem
from host.contract.memory import gib
from host.contract.wording import REPORT_SECONDS, Say, transfer_line
from host.records import store, weights

from .hub import HubFile, retrying

ROOT = Path("/")
FICLONE = 0x40049409  # from linux/fs.h
DOWNLOAD_PAUSES = (1, 2, 4, 8, 15, 30, 60, 60, 60, 60)  # five minutes in all, enough for a router to restart
LARGEST_WHOLE_FILE = 50 * 10**9  # the hub refuses to send more in one reply
RANGE_BYTES = 10 * 10**9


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
            self.say(transfer_line(self.file.name, done, self.file.size, rate))
            self.mark = (time.monotonic(), done)
        return written


@dataclass(frozen=True)
class Origin:
    """Where the files come from. Unless a caller names another, it is the hub."""

    name: str
    remedy: str  # for a file that arrives with another hash
    append_rest: Callable[[Reporting], None]


def snapshot(
    say: Say, cache: Path, model: str, commit: str, files: list[HubFile], origin: Origin | None = None
) -> tuple[Path, dict[str, str]]:
    """The snapshot's folder, and the sha256 of each file in it."""
    hashes = blobs(say, blobs_folder(cache, model), model, commit, files, origin)
    folder = blobs_folder(cache, model).with_name("snapshots") / commit
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        store.link(folder / file.name, Path("../" * file.name.count("/"), "../../blobs", file.blob))
    store.flush(folder)
    return folder, hashes


def blobs_folder(cache: Path, model: str) -> Path:
    return Path(cache, repo_folder_name(repo_id=model, repo_type="model"), "blobs")


def blobs(
    say: Say, folder: Path, model: str, commit: str, files: list[HubFile], origin: Origin | None = None
) -> dict[str, str]:
    """Each file in the folder under its blob's name; returns the sha256 of each."""
    hashes, origin = {}, origin or _hub(say, model, commit)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for file in files:
            _share(say, model, folder / file.blob, file)
        _require_space(folder, files)
        for file in sorted(files, key=lambda file: file.size):  # a wrong small file ends it before the long wait
            blob = folder / file.blob
            at_hand = _verified(blob, file) or _reuse(say, model, blob, file)
            hashes[file.name] = at_hand or _fetch(say, origin, blob, file)
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        for partial in folder.glob(f"*{paths.PARTIAL}"):
            partial.unlink()  # the running server needs a disk with room
        raise Problem(f"The disk of {folder} filled up during the download. Free some space, and try again.") from error
    return hashes


def _in_users_caches(model: str, file: HubFile) -> Iterator[Path]:
    for cache in paths.USERS_CACHES:
        found = ROOT.glob(f"{blobs_folder(Path(cache), model)}/{file.blob}")
        yield from (path for path in found if os.access(path, os.R_OK) and path.is_file())


def _share(say: Say, model: str, blob: Path, file: HubFile) -> None:
    """A clone takes no space, and no later write to the user's file reaches it. btrfs and XFS make them, not ext4."""
    draft = blob.with_name(f".{blob.name}{paths.PARTIAL}")
    for theirs in _in_users_caches(model, file):
        if not blob.exists() and theirs.stat().st_size == file.size:
            with suppress(OSError), theirs.open("rb") as source, draft.open("wb") as clone:
                fcntl.ioctl(clone, FICLONE, source.fileno())
                if _verified(draft, file):
                    draft.replace(blob)
                    say(f"Sharing {file.name} with {theirs.parent.parent}")
            draft.unlink(missing_ok=True)


def _reuse(say: Say, model: str, blob: Path, file: HubFile) -> str | None:
    """Copies from a user's own cache. A link would let that user change or remove what is served."""
    partial = blob.with_name(blob.name + paths.PARTIAL)
    for theirs in _in_users_caches(model, file):
        if _verified(theirs, file):
            say(f"Copying {file.name} from {theirs.parent.parent}")
            shutil.copyfile(theirs, partial)
            if digest := _verified(partial, file):
                partial.replace(blob)
                return digest
            partial.unlink()
    return None


def _require_space(folder: Path, files: list[HubFile]) -> None:
    here = sum(path.stat().st_size for file in files for path in folder.glob(f"{file.blob}*"))
    needed, free = sum(file.size for file in files) - here, shutil.disk_usage(folder).free
    if needed > free:
        raise Problem(f"The disk of {folder} is too full: the download needs {gib(needed)} and {gib(free)} is free.")


def _fetch(say: Say, origin: Origin, blob: Path, file: HubFile) -> str:
    # hf_hub_download starts again from nothing in each new process, so we keep the partial file ourselves.
    partial = blob.with_name(blob.name + paths.PARTIAL)
    with Reporting(partial, file, say) as target:
        resumed = target.tell()
        anew = f"Downloading {file.name} from {origin.name}"
        say(f"Resuming {file.name} at {resumed / 1e6:,.0f} MB" if resumed else anew)
        origin.append_rest(target)
    if digest := _verified(partial, file):
        partial.replace(blob)
        return digest
    partial.unlink()
    if resumed:  # a power cut can leave zeros in what was already here
        return _fetch(say, origin, blob, file)
    raise Problem(f"{file.name} from {origin.name} does not match its hash, and was discarded. {origin.remedy}")


def _hub(say: Say, model: str, commit: str) -> Origin:
    def append_rest(target: Reporting) -> None:
        name = target.file.name
        url = hf_hub_url(model, name, revision=commit)
        retrying(say, f"The download of {name}", DOWNLOAD_PAUSES, lambda: _append_rest(url, target), target.tell)

    return Origin("the hub", "Check spark_hf_endpoint.", append_rest)


def _append_rest(url: str, target: Reporting) -> None:
    """The hub client's http_get would retry some faults unannounced, and give up on the others."""
    size = target.file.size
    step = RANGE_BYTES if size > LARGEST_WHOLE_FILE else size
    while (end := min(target.tell() + step, size)) > target.tell():
        _append_up_to(end, url, target)
        if target.tell() < end:  # the file is shorter than its listing, so its hash will fail
            return


def _append_up_to(end: int, url: str, target: Reporting) -> None:
    start, is_last = target.tell(), end == target.file.size
    headers = build_hf_headers()
    if start or not is_last:
        headers |= {"Range": f"bytes={start}-{'' if is_last else end - 1}", "Accept-Encoding": "identity"}
    with get_session().stream("GET", url, headers=headers) as response:
        hf_raise_for_status(response)
        if response.status_code != httpx.codes.PARTIAL_CONTENT:  # some mirrors ignore the range
            target.seek(0)
            target.truncate()
        for chunk in response.iter_bytes():
            target.write(chunk)
    end_is_marked = "Content-Length" in response.headers or "Transfer-Encoding" in response.headers
    if target.tell() < end and not end_is_marked:
        raise httpx.RemoteProtocolError("the connection closed before the end of the file")


def _verified(path: Path, file: HubFile) -> str | None:
    """The file's sha256, if it is the file that was meant."""
    if not path.is_file() or path.stat().st_size != file.size:
        return None
    digest = weights.sha256(path)
    if file.sha256:
        return digest if digest == file.sha256 else None
    return digest if hashlib.sha1(b"blob %d\0" % file.size + path.read_bytes()).hexdigest() == file.blob else None
