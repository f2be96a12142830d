"""Sends the host those parts of an offline bundle that it lacks, and clears them away once they are installed."""

from collections.abc import Iterator

from pyinfra import host
from pyinfra.api import FunctionCommand, Host, deploy
from pyinfra.operations import files

from host.contract import paths
from sparkwright.bundle import transfer
from sparkwright.deploying.deployment import Deployment
from sparkwright.deploying.share import Share
from sparkwright.deploying.steps import narrator, operation, step

from .. import checkpoint, runtime
from ..base import packages


@deploy("bundle")
def send(deployment: Deployment) -> None:
    if deployment.bundle:
        sent(deployment, name="Send the offline bundle", _sudo=True)


@deploy("bundle")
def clear(deployment: Deployment) -> None:
    if deployment.bundle:
        files.directory(str(paths.BUNDLE), present=False, name="Clear the bundle away", _sudo=True)


@operation
def sent(deployment: Deployment) -> Iterator[FunctionCommand]:
    if (bundle := deployment.bundle) and (names := lacking(host, deployment)):
        yield step(lambda host: transfer.send(host, bundle, names, narrator(host)))


def lacking(connected: Host, deployment: Deployment) -> list[str]:
    needed = {
        "packages": bool(packages.missing(connected, packages.ALL)),
        "tools": not runtime.has_tools(connected, deployment),
    }
    for each in deployment.of_each_server:
        needed[each.wheels_folder] = not runtime.has_runtime(connected, each)
        needed |= {source.folder: checkpoint.recorded(connected, each, source) is None for source in each.sources}
    bundled = deployment.bundle.files if deployment.bundle else ()
    return [name for name in bundled if needed.get(name.partition("/")[0])]


def preview(connected: Host, deployment: Deployment) -> Iterator[str]:
    if (bundle := deployment.bundle) and (names := lacking(connected, deployment)):
        yield f"Send {sum(bundle.files[name].size for name in names) / 1e6:,.0f} MB from {bundle.folder}."


SHARE = Share(phase="Sending the bundle", preview=preview, made=[paths.BUNDLE])
