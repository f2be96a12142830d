"""How much of a checkpoint a deploy would download, for `plan`."""

import re
import shlex
from collections.abc import Iterator

from pyinfra.api import Host

from host.contract import paths
from host.contract.errors import Problem
from host.contract.manifest import Checkpoint
from sparkwright import remote
from sparkwright.deploying.deployment import Deployment
from sparkwright.release.sources import Source
from sparkwright.remote import network

NEW_VECTORS = "WARNING: the embedder's weights change, and so its vectors. Each index must then be built again."
GIT_ID = 40  # characters


def preview(host: Host, deployment: Deployment, source: Source, known: Checkpoint | None) -> Iterator[str]:
    model, revision = source.model, source.revision
    if pinned := source.pinned:
        sizes = {pin["sha256"]: pin["size"] for pin in pinned.values()}
    else:
        with network.on_this_machine(deployment.settings):
            from host.installer import hub

            try:
                with hub.explained(model, revision):
                    commit, files = hub.resolve(model, revision, None)
            except Problem as problem:
                yield f"Look up {model} at {revision}. From this machine that fails: {source.reworded(problem)}"
                return
        if known and known.commit == commit:
            return
        sizes = {file.blob: file.size for file in files}
    ours = [str(paths.CHECKPOINTS), *map(shlex.quote, filter(None, [deployment.settings.models_dir]))]
    theirs = [f"/{cache}" for cache in paths.USERS_CACHES]
    to_copy, to_download = shares(sizes, _blobs(host, ours, source), _blobs(host, theirs, source))
    restart = "" if known is None else " It has moved, so the engine RESTARTS, whatever follows."
    if to_copy:
        rest = f", and download {to_download / 1e6:,.0f} MB" if to_download else ""
        yield f"Copy {model} at {revision} from a user's Hugging Face cache: {to_copy / 1e6:,.0f} MB{rest}.{restart}"
    elif to_download:
        yield f"Download {model} at {revision}: {to_download / 1e6:,.0f} MB.{restart}"
    else:
        yield f"Check the files of {model} at {revision}, which the host has already.{restart}"
    if known and deployment.settings.task == "embed":
        yield NEW_VECTORS


def shares(sizes: dict[str, int], ours: dict[str, int], theirs: dict[str, int]) -> tuple[int, int]:
    """The bytes to copy, and to download. A small file has a name that we do not pin, so its size counts."""

    def is_among(blobs: dict[str, int], name: str) -> bool:
        return blobs.get(name) == sizes[name] or sizes[name] in (blobs[each] for each in blobs if len(each) == GIT_ID)

    lacking = [name for name in sizes if not is_among(ours, name)]
    copied = [name for name in lacking if is_among(theirs, name)]
    rest = (sizes[name] - ours.get(name + paths.PARTIAL, 0) for name in lacking if name not in copied)
    return sum(sizes[name] for name in copied), sum(rest)


def _blobs(host: Host, caches: list[str], source: Source) -> dict[str, int]:
    """The size of each, by its name. The caches are words for the shell."""
    folders = " ".join(f"{cache}/{source.repository}/blobs" for cache in caches)
    listing = remote.shell(host, f"find -L {folders} -type f -printf '%s %f\\n' 2>/dev/null || true")
    return {name: int(size) for size, name in re.findall(r"^(\d+) (.*)", listing, re.MULTILINE)}
