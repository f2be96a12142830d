"""Tells each node of a cluster the others' addresses, and runs the unit by which they call each other."""

from collections.abc import Iterator
from pathlib import Path

from pyinfra import host
from pyinfra.api import Host
from pyinfra.operations import systemd

from host.contract import paths
from host.contract.replies import Link
from sparkwright import remote
from sparkwright.deploying import placed, survey
from sparkwright.deploying.deployment import Deployment
from sparkwright.deploying.share import Share
from sparkwright.deploying.steps import operation, step

FILES = {paths.UNITS / paths.CLUSTER_UNIT: Path(__file__).with_name(paths.CLUSTER_UNIT)}


@operation
def joined(deployment: Deployment) -> Iterator[object]:
    if _is_settled(host, deployment):
        return
    if stale := placed.differing(host, FILES):
        yield from placed.put(stale)
        yield from systemd.daemon_reload._inner()
    yield step(lambda host: remote.supervisor(host).join_cluster(link=_link(deployment)))
    yield f"systemctl enable {paths.CLUSTER_UNIT} && systemctl restart {paths.CLUSTER_UNIT}"


def _link(deployment: Deployment) -> Link:
    addresses = [node.address for node in deployment.nodes]
    return Link(addresses.pop(deployment.rank), addresses)


def _is_settled(connected: Host, deployment: Deployment) -> bool:
    runs = all(paths.CLUSTER_UNIT in survey.of(connected)[condition].split() for condition in ("active", "enabled"))
    return runs and survey.holdings(connected).link == _link(deployment) and not placed.differing(connected, FILES)


def preview(connected: Host, deployment: Deployment) -> Iterator[str]:
    if deployment.nodes and not _is_settled(connected, deployment):
        yield f"Join the cluster {deployment.settings.cluster}, as rank {deployment.rank} of {deployment.size} nodes."


SHARE = Share(placed=FILES, preview=preview, made=[paths.LINK])
