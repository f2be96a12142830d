"""What a deploy would prune once its releases have passed, for `plan`."""

from collections.abc import Iterator, Mapping

from pyinfra.api import Host

from host.contract.servers import Server
from host.contract.wording import size_of
from sparkwright import remote
from sparkwright.deploying import survey
from sparkwright.deploying.deployment import Deployment
from sparkwright.errors import OlderKit
from sparkwright.release import Built

NOT_BUILT = "new"  # a release has no id until its checkpoint is on the host
Unsettled = Mapping[Server, tuple[Deployment, Built | None]]


def preview(connected: Host, deployment: Deployment, unsettled: Unsettled) -> Iterator[str]:
    holdings = survey.holdings(connected)
    if not (holdings.status and (unsettled or holdings.prunable)):
        return
    arriving = {server.name: built.id if built else NOT_BUILT for server, (_, built) in unsettled.items()}
    try:
        found = remote.supervisor(connected).to_be_pruned(keep=deployment.settings.keep_releases, arriving=arriving)
    except OlderKit:
        if holdings.prunable:
            yield "Prune what no kept release needs."
        return
    needed = set(_needs(unsettled))
    yield from (f"Prune {each.label}: {size_of(each.size)}." for each in found if not needed.intersection(each.keys))


def _needs(unsettled: Unsettled) -> Iterator[str]:
    """The host cannot know what a release needs before it has been placed."""
    for deployment, built in unsettled.values():
        yield deployment.runtime
        if built:
            yield from (checkpoint.path for checkpoint in built.manifest.checkpoints)
        else:
            yield from (source.model for source in deployment.sources)
