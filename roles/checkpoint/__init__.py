"""The model's files on the host, each checked against its hash."""

from collections.abc import Iterator
from typing import Any

from pyinfra import host, state
from pyinfra.api import FunctionCommand, Host, deploy

from roles import survey
from roles.plan import Plan
from roles.steps import await_job, operation, start_job, step

_fetching: set[str] = set()  # hosts whose job this deploy has started and not yet heard out


@deploy("checkpoint")
def begin(plan: Plan) -> None:
    fetching(plan, name=f"Start on {plan.settings.model}", _sudo=True)


@deploy("checkpoint")
def finish(plan: Plan) -> None:
    present(plan, name="Wait for its files", _sudo=True)


@operation
def fetching(plan: Plan) -> Iterator[FunctionCommand]:
    if recorded(host, plan) is None:
        yield step(lambda host: _start(host, plan))


@operation
def present(plan: Plan) -> Iterator[FunctionCommand]:
    known = recorded(host, plan)
    if known is None or host.name in _fetching:
        yield step(_await)
    elif state.is_executing and may_have_moved(plan, known):
        # Asking is no change; if the branch has moved, the release shows that.
        _start(host, plan)
        _await(host)
        survey.forget(host)


def _start(host: Host, plan: Plan) -> None:
    bundled = plan.bundle.checkpoint.model_dump() if plan.bundle and plan.bundle.checkpoint else None
    about = {"model": plan.settings.model, "revision": plan.settings.model_revision}
    start_job(host, "checkpoint", plan.settings, **about, pinned=plan.pinned_files, bundled=bundled)
    _fetching.add(host.name)


def _await(host: Host) -> None:
    _fetching.discard(host.name)
    await_job(host, "checkpoint")


def recorded(connected: Host, plan: Plan) -> Any:
    known = survey.of(connected).supervisor.get("checkpoint")
    bundled = plan.bundle and plan.bundle.checkpoint
    outdated = known and known["commit"] and bundled and bundled.commit != known["commit"]
    return None if outdated else known


def may_have_moved(plan: Plan, known: Any) -> bool:
    return not (plan.pinned_files or plan.bundle) and known["commit"] not in (None, plan.settings.model_revision)
