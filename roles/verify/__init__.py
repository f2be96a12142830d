"""Has each host in turn activate the release and prove that it answers, then clears away what is left over."""

from collections.abc import Iterator
from typing import Any

from gevent.lock import Semaphore
from pyinfra import host, state
from pyinfra.api import FunctionCommand, Host, deploy

from roles import release, survey
from roles.plan import Plan
from roles.steps import narrator, operation, step
from sparkwright import lease, remote, standing, wording
from sparkwright.activate import NotConfirmed, activate
from sparkwright.errors import Failure

FAILED = "activation failed"
_turn = Semaphore()  # --no-wait ignores _serial


@deploy("verify")
def apply(plan: Plan) -> None:
    keep_order(state.inventory)
    answering(plan, name="Activate the release and run its checks", _sudo=True, _serial=True)
    pruned(plan.settings.keep_releases, name="Prune old releases", _sudo=True)


def keep_order(inventory: Any) -> None:
    """pyinfra takes a serial operation's hosts from a set. Ours go as listed, so a cluster's head is first."""
    inventory.get_active_hosts = lambda: [each for each in inventory if each in inventory.state.active_hosts]


@operation
def answering(plan: Plan) -> Iterator[FunctionCommand]:
    if plan.head:
        survey.forget(host)  # the head has had its turn since
    release_id, _ = release.wanted(plan)
    status = survey.of(host).supervisor.get("status")
    if plan.head and not is_settled(status, release_id):
        yield step(lambda host: _left_behind(host, plan.head), "held back")
    elif not is_settled(status, release_id):
        yield step(lambda host: _bring_up(host, plan, release_id), "held back")
    elif state.is_executing:
        _end(host, "verified" if plan.head and standing.outcome_of(plan.head) == "verified" else "unchanged", status)


def is_settled(status: Any, release_id: str | None) -> bool:
    serves_it = status and status["release"] == release_id and not status["activating"]
    return bool(serves_it and status["healthy"] and status["verified"] and status["starts_at_boot"])


@operation
def pruned(keep: int) -> Iterator[FunctionCommand]:
    if survey.of(host).supervisor.get("prunable"):
        yield step(lambda host: remote.supervisor(host, "prune", keep=keep))
    if state.is_executing:
        lease.give_back(host)


def _bring_up(host: Host, plan: Plan, release_id: str | None) -> None:
    here = standing.of(host.name)
    with _turn:
        if earlier := standing.first_with(FAILED):
            raise Failure(f"Not activated, because {earlier} failed first. The server was not touched.")
        here.outcome = FAILED  # until it is known to have passed
        if release_id is None:
            raise Failure(f"The files of {plan.settings.model} changed during the deploy. Deploy again.")
        here.if_interrupted = standing.ACTIVATING.format(release_id)
        try:
            _end(host, "verified", activate(host, release_id, narrator(host)))
        except NotConfirmed as failure:
            here.release = failure.serving
            raise


def _left_behind(worker: Host, head: str | None) -> None:
    """The head has had its turn by now, and activates both nodes."""
    raise Failure(
        f"Its head, {head}, has not activated this release. {wording.serving(remote.supervisor(worker, 'status'))}"
    )


def _end(host: Host, outcome: str, status: Any) -> None:
    standing.of(host.name).release = status["release"]
    standing.end(host.name, outcome, wording.how_to_connect(status))
