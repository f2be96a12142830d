"""Places the template, flags, guard and checks on the host as one release, beside the running one."""

import difflib
from collections.abc import Iterator
from functools import partial
from textwrap import indent

from pyinfra import host
from pyinfra.api import FunctionCommand, Host, deploy

from host.contract import paths
from host.contract.manifest import TEMPLATE, secrets_id
from host.contract.replies import Description
from host.contract.servers import FURTHER, MAIN, Server
from sparkwright import release, remote
from sparkwright.deploying import survey
from sparkwright.deploying.deployment import Deployment
from sparkwright.deploying.share import Share
from sparkwright.deploying.steps import narrator, operation, step
from sparkwright.errors import Failure
from sparkwright.release import differences, parallelism
from sparkwright.settings import OUTSIDE_A_RELEASE, Settings
from sparkwright.table import Table

from .. import checkpoint


@deploy("release")
def apply(deployment: Deployment) -> None:
    present(deployment, name="Template, flags, guard and checks", _sudo=True)


@operation
def present(deployment: Deployment) -> Iterator[FunctionCommand]:
    for each in deployment.of_each_server:
        built = wanted(host, each)
        if built is None or built.id not in survey.holdings(host, each.server).intact_releases:
            yield step(partial(_place, each, built))


def _place(deployment: Deployment, built: release.Built | None, connected: Host) -> None:
    if deployment.nodes and not deployment.head:
        narrator(connected)(parallelism.described(survey.holdings(connected).dimensions, deployment.size))
    remote.supervisor(connected, server=deployment.server).place_release(files=require(built, deployment).files)


def wanted(connected: Host, deployment: Deployment) -> release.Built | None:
    """The id rests on the checkpoints' hashes, so it is unknown until they are on the host."""
    model, *drafter = (checkpoint.recorded(connected, deployment, each) for each in deployment.sources)
    if model is None or None in drafter:
        return None
    dimensions = survey.holdings(connected, deployment.server).dimensions
    settings, server = deployment.settings, deployment.server
    return release.build(
        settings, deployment.runtime, model, deployment.nodes, *drafter, server=server, dimensions=dimensions
    )


def require(built: release.Built | None, deployment: Deployment) -> release.Built:
    if built is None:
        models = " or ".join(source.model for source in deployment.sources)
        raise Failure(f"The files of {models} changed during the deploy. Deploy again.")
    return built


def current(connected: Host, server: Server) -> Description | None:
    if (status := survey.status(connected, server)) and status.release:
        return remote.supervisor(connected, server=server).describe_release(release_id=status.release)
    return None


def preview(connected: Host, deployment: Deployment) -> Iterator[str]:
    for each in deployment.of_each_server:
        yield from each.named(_preview_of_one(connected, each))


def _preview_of_one(connected: Host, deployment: Deployment) -> Iterator[str]:
    server = deployment.server
    status, built = survey.status(connected, server), wanted(connected, deployment)
    if status is None or (now := current(connected, server)) is None:
        return
    if built is None or built.id != status.release:
        if status.rank is not None and status.nodes != deployment.size:
            yield f"The model goes from {status.nodes} nodes to {deployment.size}."
        yield from _differences(now, _described(deployment.settings, built))
        if status.task == "embed" and not (
            built and now.checkpoint and built.manifest.checkpoint.files == now.checkpoint.files
        ):
            yield checkpoint.download.NEW_VECTORS
    yield from (f"Restore {server.current / name}, which was edited by hand." for name in now.edited)


def _described(settings: Settings, built: release.Built | None) -> Description:
    """The wanted release, as the host would describe it."""
    return Description(
        edited=[],
        checkpoint=built.manifest.checkpoint if built else None,
        drafter=built.manifest.drafter if built else None,
        secrets=secrets_id({name: value.get_secret_value() for name, value in settings.extra_env.items()}),
        settings=settings.public(OUTSIDE_A_RELEASE),
        template=release.template(settings) or "",  # a checkpoint's own is no file of the release
    )


def _differences(now: Description, new: Description) -> Iterator[str]:
    changes, contents = differences.of_settings(now, new), differences.of_contents(now, new)
    if changes:
        table = Table(("Setting", "From", "To"), changes, left=range(3))
        yield from ["Change these settings:", *indent(str(table), "  ").splitlines()]
    elif new.checkpoint and not contents:
        contents = [differences.ONLY_THE_KIT]
    yield from (f"The new release has {words}." for words in contents)
    if now.template and new.template:
        before, after = now.template.splitlines(), new.template.splitlines()
        yield from difflib.unified_diff(before, after, f"{TEMPLATE} on the host", TEMPLATE, n=1, lineterm="")


SHARE = Share(phase="Placing the release", preview=preview, made=(MAIN.current, MAIN.releases, paths.OPT / FURTHER))
