"""What commit ccd378c stored for a head and its worker reads as a cluster of two ranks."""

import shutil

import pytest

from host.contract import paths
from host.contract.manifest import MANIFEST
from host.contract.replies import Link
from host.contract.servers import MAIN
from host.records import cluster, releases, store
from tests.released.stored import FIXTURES, stored

HEAD, WORKER, NEW = "192.168.177.11", "192.168.177.12", "192.168.177.13"
PAIR = FIXTURES / "ccd378c/pair"


@pytest.fixture
def load(host):
    (MAIN.releases / "old").mkdir()
    shutil.copy(PAIR / MANIFEST, MAIN.releases / "old")
    return lambda: releases.as_stored(MAIN, "old")


@pytest.mark.parametrize(("node", "rank", "other", "workers"), [("head", 0, WORKER, [WORKER]), ("worker", 1, HEAD, [])])
def test_each_node_keeps_its_place_and_its_line(load, node, rank, other, workers):
    shutil.copy(PAIR / f"link-of-{node}.json", paths.LINK)
    release, written = load(), stored("ccd378c/pair/manifest.json")
    assert (release.node, release.rank, release.workers, cluster.link().others) == (node, rank, workers, [other])
    assert release.arguments == written["arguments"] + written["nodes"][node]["arguments"]
    assert release.environment == written["environment"] | written["nodes"][node]["environment"]

    store.write(MAIN.run / "served.json", vars(release) | {"node": node})  # as a running engine's copy was stored
    assert store.read(MAIN.run / "served.json", releases.Release) == release


def test_a_cluster_that_has_grown_goes_back_to_the_pair_alone(load):
    cluster.keep(Link(HEAD, [NEW, WORKER]))
    assert load().workers == [WORKER]


def test_a_host_that_is_not_among_a_releases_nodes_never_starts_it(load):
    cluster.keep(Link(NEW, [HEAD, WORKER]))
    assert (load().node, load().rank, load().workers) == ("worker", None, [])
