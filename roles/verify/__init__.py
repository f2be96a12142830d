"""Has each host in turn activate the release and prove that it answers, then clears away what is left over."""

from collections.abc import Iterator

from pyinfra import host, state
from pyinfra.api import FunctionCommand, Host, deploy

from host.contract.replies import Status
from host.contract.servers import MAIN
from sparkwright import remote
from sparkwright.deploying import lease, run, standing, survey
from sparkwright.deploying.activate import NotConfirmed, activate
from sparkwright.deploying.deployment import Deployment
from sparkwright.deploying.share import Share
from sparkwright.deploying.steps import narrator, operation, step
from sparkwright.errors import Failure
from sparkwright.inventory import addresses
from sparkwright.pyinfra_patches.order import keep_order
from sparkwright.release import Built
from sparkwright.remote import connections, status_text

from .. import release


@deploy("verify")
def apply(deployment: Deployment) -> None:
    keep_order(state.inventory)
    answering(deployment, name="Activate the release and run its checks", _sudo=True, _serial=True)
    pruned(deployment.settings.keep_releases, name="Prune old releases", _sudo=True)


@operation
def answering(deployment: Deployment) -> Iterator[FunctionCommand]:
    if deployment.head:
        survey.forget(host)  # the head has had its turn since
    built, status = release.wanted(host, deployment), survey.holdings(host).status
    if status and is_settled(status, built):
        if state.is_executing:  # a worker ends as its head did
            end(host, run.of(host.state).serving.get(deployment.head or "", "unchanged"), status)
    elif deployment.head:
        yield step(lambda host: _left_behind(host, deployment.head), "held back")
    else:
        yield step(lambda host: _bring_up(host, deployment, built), "held back")


def is_settled(status: Status, built: Built | None) -> bool:
    serves_it = built is not None and status.release == built.id and not status.activating
    is_sound = status.healthy and status.verified and not status.fallback_because
    return serves_it and is_sound and status.starts_at_boot and status.door in (None, "open")


@operation
def pruned(keep: int) -> Iterator[FunctionCommand]:
    if survey.holdings(host).prunable:
        yield step(lambda host: remote.supervisor(host).prune(keep=keep))
    if state.is_executing:
        lease.give_back(host)


def _bring_up(host: Host, deployment: Deployment, built: Built | None) -> None:
    here, this_run = standing.of(host.name), run.of(host.state)
    with this_run.turn:
        if this_run.failed_first:
            raise Failure(f"Not activated, because {this_run.failed_first} failed first. The server was not touched.")
        this_run.failed_first, here.outcome = host.name, "activation failed"  # until it is known to have passed
        release_id = release.require(built, deployment).id
        here.if_interrupted = standing.ACTIVATING.format(release_id)
        try:
            status = activate(host, release_id, narrator(host), now=run.options.now)
        except NotConfirmed as failure:
            here.release = failure.serving
            raise
        this_run.failed_first, here.release = None, status.release
    # The checks have a key of their own, and go past the door.
    if cause := status.unverified_because or status.https_problem or status.door_problem:
        here.outcome = "shuts clients out"
        raise Failure(f"Release {status.release} has passed its checks, but clients may not get in: {cause}")
    end(host, "verified", status)


def _left_behind(worker: Host, head: str | None) -> None:
    """The head has had its turn by now, and activates both nodes."""
    serving = status_text.serving(remote.supervisor(worker).status())
    raise Failure(f"Its head, {head}, has not activated this release. {serving}")


def end(host: Host, outcome: str, status: Status) -> None:
    run.of(host.state).serving[host.name] = outcome
    standing.of(host.name).release = status.release
    status = addresses.completed(status, connections.target_of(host))
    standing.end(host.name, outcome, status_text.how_to_connect(status))


def preview(connected: Host, _: Deployment) -> Iterator[str]:
    if survey.holdings(connected).prunable:
        yield "Prune what no kept release needs."


SHARE = Share(phase="Bringing the release up", preview=preview, made=(MAIN.reports, MAIN.verifications))
