"""Places the template, flags, guard and checks on the host as one release, beside the running one."""

from collections.abc import Iterator

from pyinfra import host
from pyinfra.api import FunctionCommand, Host, deploy

from roles import checkpoint, survey
from roles.plan import Plan
from roles.steps import operation, step
from sparkwright import release, remote
from sparkwright.errors import Failure


@deploy("release")
def apply(plan: Plan) -> None:
    staged(plan, name="Template, flags, guard and checks", _sudo=True)


@operation
def staged(plan: Plan) -> Iterator[FunctionCommand]:
    release_id, files = wanted(plan)

    def stage(host: Host) -> None:
        if not files:
            raise Failure(f"The files of {plan.settings.model} changed during the deploy. Deploy again.")
        remote.supervisor(host, "stage", files=files)

    if release_id not in survey.of(host).supervisor.get("intact_releases", ()):
        yield step(stage)


def wanted(plan: Plan) -> tuple[str | None, dict[str, str]]:
    """The id rests on the checkpoint's hashes, so it is unknown until the checkpoint is on the host."""
    weights = checkpoint.recorded(host, plan)
    return release.build(plan.settings, plan.runtime, weights, plan.nodes) if weights else (None, {})
