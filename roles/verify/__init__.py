"""Has the host activate the release and prove that it answers, then clears away what is left over."""

from collections.abc import Iterator

from pyinfra import host, state
from pyinfra.api import FunctionCommand, Host, deploy, operation

from roles import release
from roles.plan import Plan
from roles.steps import Supervisor, narrator, say_last, step
from sparkwright import lease, remote, wording
from sparkwright.activate import activate
from sparkwright.errors import Failure


@deploy("verify")
def apply(plan: Plan) -> None:
    answering(plan, name="Activate the release and run its checks", _sudo=True)
    pruned(plan.settings.keep_releases, name="Prune old releases", _sudo=True)


@operation()
def answering(plan: Plan) -> Iterator[FunctionCommand]:
    release_id, _ = release.wanted(plan)
    status = host.get_fact(Supervisor, "status")

    def bring_up(host: Host) -> None:
        if release_id is None:
            raise Failure(f"The files of {plan.settings.model} changed during the deploy. Deploy again.")
        say_last(wording.how_to_connect(host.name, activate(host, release_id, narrator(host))))

    settled = status and status["release"] == release_id and not status["activating"]
    if not (settled and status["healthy"] and status["verified"] and status["starts_at_boot"]):
        yield step(bring_up)
    elif state.is_executing:
        say_last(wording.how_to_connect(host.name, status))


@operation()
def pruned(keep: int) -> Iterator[FunctionCommand]:
    if host.get_fact(Supervisor, "prunable", {"keep": keep}):
        yield step(lambda host: remote.supervisor(host, "prune", keep=keep))
    if state.is_executing:
        lease.give_back(host)
