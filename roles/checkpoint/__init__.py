"""The files of the model and of its drafter on the host, each checked against its hash."""

from collections.abc import Iterator

from pyinfra import host, state
from pyinfra.api import FunctionCommand, Host, deploy

from host.contract.calls import Fetch
from host.contract.manifest import Checkpoint
from sparkwright.deploying import run, survey
from sparkwright.deploying.deployment import Deployment
from sparkwright.deploying.share import Share
from sparkwright.deploying.steps import await_job, operation, start_job, step
from sparkwright.errors import Failure
from sparkwright.release.sources import Source

from .. import cluster
from . import download, folder


@deploy("checkpoint")
def begin(deployment: Deployment) -> None:
    folder.in_place(deployment.settings, name="The folder of the checkpoints", _sudo=True)
    fetching(deployment, deployment.sources[0], name=f"Start on {deployment.settings.model}", _sudo=True)


@deploy("checkpoint")
def finish(deployment: Deployment) -> None:
    first, *others = (source for each in deployment.of_each_server for source in each.sources)
    present(deployment, first, name="Wait for its files", _sudo=True)
    for source in host.loop(others):  # one at a time, so that each finds the disk's true free space
        fetching(deployment, source, name=f"Start on {source.model}", _sudo=True)
        present(deployment, source, name=f"Wait for the files of {source.model}", _sudo=True)
    if deployment.nodes:  # the head has its files by now, and the others need only their link to it
        cluster.joined(deployment, name="Join the cluster", _sudo=True)
        for source in host.loop(deployment.sources):
            copied(deployment, source, name=f"Copy {source.model} from the head", _sudo=True)


@operation
def fetching(deployment: Deployment, source: Source) -> Iterator[FunctionCommand]:
    if not _is_copied(deployment, source) and recorded(host, deployment, source) is None:
        yield step(lambda host: _start(host, deployment, source))


@operation
def present(deployment: Deployment, source: Source) -> Iterator[FunctionCommand]:
    if not _is_copied(deployment, source):
        yield from _arrived(deployment, source)


@operation
def copied(deployment: Deployment, source: Source) -> Iterator[FunctionCommand]:
    if _is_copied(deployment, source):
        if recorded(host, deployment, source) is None:
            yield step(lambda host: _start(host, deployment, source))
        yield from _arrived(deployment, source)


def _is_copied(deployment: Deployment, source: Source) -> bool:
    """From the cluster's head, which alone asks the hub."""
    return deployment.rank > 0 and not (source.is_directory or deployment.bundle)


def _arrived(deployment: Deployment, source: Source) -> Iterator[FunctionCommand]:
    known = recorded(host, deployment, source)
    if known is None or host.name in run.of(host.state).fetching:
        yield step(lambda host: _await(host, source))
    elif state.is_executing and _may_have_moved(deployment, source, known):
        # Asking is no change; if the branch has moved, the release shows that.
        _start(host, deployment, source)
        _await(host, source)
        survey.forget(host)


def _start(host: Host, deployment: Deployment, source: Source) -> None:
    bundled = deployment.bundle.holds(source.folder) if deployment.bundle else None
    listing = bundled.model_dump() | {"part": source.folder} if bundled else None
    head = deployment.nodes[0].address if _is_copied(deployment, source) else None
    fetch = Fetch(source.model, source.revision, source.pinned, listing, head)
    start_job(host, "checkpoint", deployment.settings, fetch=fetch)
    run.of(host.state).fetching.add(host.name)


def _await(host: Host, source: Source) -> None:
    run.of(host.state).fetching.discard(host.name)
    try:
        await_job(host, "checkpoint")
    except Failure as failure:
        raise Failure(source.reworded(failure)) from failure


def recorded(connected: Host, deployment: Deployment, source: Source) -> Checkpoint | None:
    known = survey.holdings(connected, source.server, source.part).checkpoint
    bundled = deployment.bundle and deployment.bundle.holds(source.folder)
    outdated = known and known.commit and bundled and bundled.commit != known.commit
    return None if outdated else known


def _may_have_moved(deployment: Deployment, source: Source, known: Checkpoint) -> bool:
    is_fixed = source.pinned or deployment.bundle
    return not is_fixed and known.commit not in (None, source.revision)


def preview(connected: Host, deployment: Deployment) -> Iterator[str]:
    yield from folder.preview(connected, deployment.settings)
    for each in deployment.of_each_server:
        yield from each.named(_preview_of_one(connected, each))


def _preview_of_one(connected: Host, deployment: Deployment) -> Iterator[str]:
    for source in deployment.sources:
        known = recorded(connected, deployment, source)
        if source.is_directory:
            if known is None:
                yield f"Hash the files in {source.model}."
        elif _is_copied(deployment, source):
            if known is None:
                yield f"Copy {source.model} at {source.revision} from the head, {deployment.head}."
        elif not deployment.bundle and (known is None or _may_have_moved(deployment, source, known)):
            yield from download.preview(connected, deployment, source, known)


SHARE = Share(
    phase="Fetching the model",
    preview=preview,
    questions=folder.QUESTIONS,
    undo=folder.UNDO,
)
