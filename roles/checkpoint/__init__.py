"""The model's files on the host, each checked against its hash."""

from collections.abc import Iterator
from typing import Any

from pyinfra import host, state
from pyinfra.api import FunctionCommand, Host, deploy, operation

from roles.plan import Plan
from roles.steps import Supervisor, await_job, start_job, step
from sparkwright.errors import Failure


@deploy("checkpoint")
def apply(plan: Plan) -> None:
    present(plan, name=plan.settings.model, _sudo=True)


@operation()
def present(plan: Plan) -> Iterator[FunctionCommand]:
    settings = plan.settings

    def provide(host: Host) -> None:
        revision = settings.model_revision
        start_job(host, "checkpoint", settings, model=settings.model, revision=revision, pinned=plan.pinned_files)
        await_job(host, "checkpoint")

    known = recorded(plan)
    if known is None:
        yield step(provide)
    elif state.is_executing and not plan.pinned_files and known["commit"] not in (None, settings.model_revision):
        # A branch may have moved. Asking is no change; if it has moved, the release shows that.
        try:
            provide(host)
        except Failure:
            yield step(lambda host: await_job(host, "checkpoint"))


def recorded(plan: Plan) -> Any:
    about = {"model": plan.settings.model, "revision": plan.settings.model_revision}
    return host.get_fact(Supervisor, "checkpoint", about)
