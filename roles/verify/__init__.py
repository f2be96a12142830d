"""Has each host in turn activate the release and prove that it answers, then clears away what is left over."""

from collections.abc import Iterator

from pyinfra import host, state
from pyinfra.api import FunctionCommand, Host, deploy

from host.contract import paths
from host.contract.decisions.sharing import order_of_activation
from host.contract.replies import Status
from host.contract.servers import FURTHER, MAIN, Server
from sparkwright import remote
from sparkwright.deploying import lease, run, standing, survey
from sparkwright.deploying.activate import NotConfirmed, activate, remove
from sparkwright.deploying.deployment import Deployment
from sparkwright.deploying.share import Share
from sparkwright.deploying.steps import narrator, operation, step
from sparkwright.errors import Failure
from sparkwright.inventory import addresses
from sparkwright.pyinfra_patches.order import keep_order
from sparkwright.release import Built
from sparkwright.remote import connections, servers, status_text

from .. import release
from . import pruning

Wanted = tuple[Deployment, Built | None]


@deploy("verify")
def apply(deployment: Deployment) -> None:
    keep_order(state.inventory)
    answering(deployment, name="Activate the release and run its checks", _sudo=True, _serial=True)
    pruned(deployment.settings.keep_releases, name="Prune old releases", _sudo=True)


@operation
def answering(deployment: Deployment) -> Iterator[FunctionCommand]:
    if deployment.head:
        survey.forget(host)  # the head has had its turn since
    unsettled, status = _unsettled(host, deployment), survey.holdings(host).status
    if status and not unsettled and not _unwanted(host, deployment):
        if state.is_executing:  # a worker ends as its head did
            end(host, run.of(host.state).serving.get(deployment.head or "", "unchanged"), status)
    elif deployment.head:
        yield step(lambda host: _left_behind(host, deployment.head), "held back")
    else:
        yield step(lambda host: _bring_up(host, deployment, unsettled), "held back")


def _unsettled(connected: Host, deployment: Deployment) -> dict[Server, Wanted]:
    """In the order of their activation."""
    found, held = {}, {}
    for each in deployment.of_each_server:
        built, status = release.wanted(connected, each), survey.status(connected, each.server)
        if not (status and is_settled(status, built)):
            found[each.server], held[each.server] = (each, built), (status and status.memory_fraction) or 0
    fractions = {server: each.settings.memory_fraction for server, (each, _) in found.items()}
    return {server: found[server] for server in order_of_activation(fractions, held)}


def _unwanted(connected: Host, deployment: Deployment) -> list[Server]:
    status, wanted = survey.holdings(connected).status, {each.server for each in deployment.of_each_server}
    return [server for server in (status.of_each if status else ()) if server not in wanted]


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


def _bring_up(host: Host, deployment: Deployment, unsettled: dict[Server, Wanted]) -> None:
    here, this_run = standing.of(host.name), run.of(host.state)
    with this_run.turn:
        if this_run.failed_first:
            raise Failure(f"Not activated, because {this_run.failed_first} failed first. The server was not touched.")
        this_run.failed_first, here.outcome = host.name, "activation failed"  # until it is known to have passed
        for server in _unwanted(host, deployment):
            narrator(host, server)("Stopping it, and removing it")
            remove(host, server, narrator(host, server), run.options.now)
        status = _activate_each(host, unsettled)
        this_run.failed_first = None
    if status is None or deployment.beside:
        status = remote.supervisor(host).status()
    # The checks have a key of their own, and go past the door.
    for each in status.of_each.values():
        if cause := each.unverified_because or each.https_problem or each.door_problem:
            here.outcome = "shuts clients out"
            raise Failure(f"Release {each.release} has passed its checks, but clients may not get in: {cause}")
    end(host, "verified", status)


def _activate_each(host: Host, unsettled: dict[Server, Wanted]) -> Status | None:
    """The main server's status, if it was among them. One that fails holds no other back, unless it was cancelled."""
    here, statuses, waiting = standing.of(host.name), {}, dict(unsettled)

    def activate_one(server: Server) -> None:
        if server not in waiting:
            raise Failure("Not activated, because of that.")
        deployment, built = waiting[server]
        release_id = release.require(built, deployment).id
        here.if_interrupted = standing.ACTIVATING.format(release_id)
        try:
            statuses[server] = activate(host, release_id, narrator(host, server), run.options.now, server)
        except NotConfirmed as failure:
            if failure.was_cancelled:
                waiting.clear()
            if server.is_main:
                here.release = failure.serving
            raise
        if server.is_main:
            here.release = release_id

    servers.on_each(unsettled, activate_one)
    return statuses.get(MAIN)


def _left_behind(worker: Host, head: str | None) -> None:
    """The head has had its turn by now, and activates all nodes."""
    serving = status_text.serving(remote.supervisor(worker).status())
    raise Failure(f"Its head, {head}, has not activated this release. {serving}")


def end(host: Host, outcome: str, status: Status) -> None:
    run.of(host.state).serving[host.name] = outcome
    standing.of(host.name).release = status.release
    status = addresses.completed(status, connections.target_of(host))
    standing.end(host.name, outcome, status_text.how_to_connect(status))


def preview(connected: Host, deployment: Deployment) -> Iterator[str]:
    for server in _unwanted(connected, deployment):
        yield f"{server.name}: STOP it, and remove it with its releases and weights."
    yield from pruning.preview(connected, deployment, _unsettled(connected, deployment))


SHARE = Share(
    phase="Bringing the release up", preview=preview, made=(MAIN.reports, MAIN.verifications, paths.VAR / FURTHER)
)
