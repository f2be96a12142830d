"""How much of a checkpoint a deploy would download, for `plan`."""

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
    listing = f"find {paths.CHECKPOINTS}/{source.repository}/blobs -type f -printf '%f %s\\n'"
    found = remote.shell(host, f"{listing} 2>/dev/null || true").splitlines()
    here = sum(int(size) for name, size in map(str.split, found) if name.removesuffix(paths.PARTIAL) in sizes)
    restart = "" if known is None else " It has moved, so the engine RESTARTS, whatever follows."
    yield f"Download {model} at {revision}: {(sum(sizes.values()) - here) / 1e6:,.0f} MB.{restart}"
    if known and deployment.settings.task == "embed":
        yield NEW_VECTORS
