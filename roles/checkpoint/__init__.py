"""The model's files on the host, each checked against its hash."""

from collections.abc import Iterator
from typing import Any

from pyinfra import host, state
from pyinfra.api import FunctionCommand, Host, deploy

from roles import survey
from roles.plan import Plan
from roles.steps import await_job, operation, start_job, step
from sparkwright.errors import Failure as Failure


@deploy("checkpoint")
def apply(plan: Plan) -> None:
    present(plan, name=plan.settings.model, _sudo=True)


@operation
def present(plan: Plan) -> Iterator[FunctionCommand]:
    settings = plan.settings

    def provide(host: Host) -> None:
        bundled = plan.bundle.checkpoint.model_dump() if plan.bundle and plan.bundle.checkpoint else None
        about = {"model": settings.model, "revision": settings.model_revision}
        start_job(host, "checkpoint", settings, **about, pinned=plan.pinned_files, bundled=bundled)
        await_job(host, "checkpoint")

    known = recorded(host, plan)
    if known is None:
        yield step(provide)
    elif state.is_executing and may_have_moved(plan, known):
        # Asking is no change; if the branch has moved, the release shows that.
        provide(host)
        survey.forget(host)


def recorded(connected: Host, plan: Plan) -> Any:
    known = survey.of(connected).supervisor.get("checkpoint")
    bundled = plan.bundle and plan.bundle.checkpoint
    outdated = known and known["commit"] and bundled and bundled.commit != known["commit"]
    return None if outdated else known


def may_have_moved(plan: Plan, known: Any) -> bool:
    return not (plan.pinned_files or plan.bundle) and known["commit"] not in (None, plan.settings.model_revision)
