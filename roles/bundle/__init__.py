"""Sends the host those parts of an offline bundle that it lacks, and clears them away once they are installed."""

from collections.abc import Iterator

from pyinfra import host
from pyinfra.api import FunctionCommand, Host, deploy

from host.supervisor import paths
from roles import checkpoint, runtime, survey
from roles.base import packages
from roles.plan import Plan
from roles.steps import narrator, operation, step
from sparkwright.bundle import transfer


@deploy("bundle")
def send(plan: Plan) -> None:
    if plan.bundle:
        sent(plan, name="Send the offline bundle", _sudo=True)


@deploy("bundle")
def clear(plan: Plan) -> None:
    if plan.bundle:
        cleared(name="Clear the bundle away", _sudo=True)


@operation
def sent(plan: Plan) -> Iterator[FunctionCommand]:
    if (bundle := plan.bundle) and (names := lacking(host, plan)):
        yield step(lambda host: transfer.send(host, bundle, names, narrator(host)))


@operation
def cleared() -> Iterator[str]:
    if str(paths.BUNDLE) in survey.of(host).files:
        yield f"rm -r {paths.BUNDLE}"


def lacking(connected: Host, plan: Plan) -> list[str]:
    needed = {
        "packages": bool(packages.missing(connected, packages.ALL)),
        "tools": not runtime.has_tools(connected),
        "wheels": not runtime.has_runtime(connected, plan),
        "checkpoint": checkpoint.recorded(connected, plan) is None,
    }
    return [name for name in (plan.bundle.files if plan.bundle else ()) if needed[name.partition("/")[0]]]
