"""The model's files on the host, each checked against its hash."""

from collections.abc import Iterator

from pyinfra import host, state
from pyinfra.api import FunctionCommand, Host, deploy

from host.contract import paths
from host.contract.calls import Fetch
from host.contract.manifest import Checkpoint
from sparkwright.deploying import run, survey
from sparkwright.deploying.deployment import Deployment
from sparkwright.deploying.share import Share
from sparkwright.deploying.steps import await_job, operation, start_job, step

from . import download


@deploy("checkpoint")
def begin(deployment: Deployment) -> None:
    fetching(deployment, name=f"Start on {deployment.settings.model}", _sudo=True)


@deploy("checkpoint")
def finish(deployment: Deployment) -> None:
    present(deployment, name="Wait for its files", _sudo=True)


@operation
def fetching(deployment: Deployment) -> Iterator[FunctionCommand]:
    if recorded(host, deployment) is None:
        yield step(lambda host: _start(host, deployment))


@operation
def present(deployment: Deployment) -> Iterator[FunctionCommand]:
    known = recorded(host, deployment)
    if known is None or host.name in run.of(host.state).fetching:
        yield step(_await)
    elif state.is_executing and _may_have_moved(deployment, known):
        # Asking is no change; if the branch has moved, the release shows that.
        _start(host, deployment)
        _await(host)
        survey.forget(host)


def _start(host: Host, deployment: Deployment) -> None:
    settings, bundle = deployment.settings, deployment.bundle
    bundled = bundle.checkpoint.model_dump() if bundle and bundle.checkpoint else None
    fetch = Fetch(settings.model, settings.model_revision, deployment.pinned_files, bundled)
    start_job(host, "checkpoint", settings, fetch=fetch)
    run.of(host.state).fetching.add(host.name)


def _await(host: Host) -> None:
    run.of(host.state).fetching.discard(host.name)
    await_job(host, "checkpoint")


def recorded(connected: Host, deployment: Deployment) -> Checkpoint | None:
    known = survey.holdings(connected).checkpoint
    bundled = deployment.bundle and deployment.bundle.checkpoint
    outdated = known and known.commit and bundled and bundled.commit != known.commit
    return None if outdated else known


def _may_have_moved(deployment: Deployment, known: Checkpoint) -> bool:
    is_fixed = deployment.pinned_files or deployment.bundle
    return not is_fixed and known.commit not in (None, deployment.settings.model_revision)


def preview(connected: Host, deployment: Deployment) -> Iterator[str]:
    known = recorded(connected, deployment)
    if deployment.settings.model.startswith("/"):
        if known is None:
            yield f"Hash the files in {deployment.settings.model}."
    elif not deployment.bundle and (known is None or _may_have_moved(deployment, known)):
        yield from download.preview(connected, deployment, known)


SHARE = Share(
    phase="Fetching the model",
    preview=preview,
    undo=f'[ -z "$with_checkpoints" ] || rm -rf {paths.CHECKPOINTS} {paths.CHECKPOINT_RECORDS}',
)
