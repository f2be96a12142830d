"""One model on two hosts, by vLLM's tensor parallelism over Gloo. The tests run in order."""

import pytest

from host.contract import paths
from host.contract.servers import MAIN
from rehearsal import scene
from tests.support import disks, drafting
from tests.support.box import ANSWERS_EMPTY, MUTE, until
from tests.support.fleet import Fleet, table
from tests.support.vllm import NEWEST

pytestmark = pytest.mark.faults


@pytest.fixture(scope="module")
def pair(new_box, installed_disk, tmp_path_factory):
    nodes = [new_box(name, [installed_disk]) for name in ("head", "worker")]
    for box in nodes:
        scene.place_standin(box.guest)
        scene.place_standin(box.guest, MUTE, "--stop-in-think")
    return Fleet(tmp_path_factory.mktemp("pair"), nodes, spark_cluster="pair", spark_max_model_len=4096)


def assert_serve_as_one(pair, release):
    head, worker = pair.sparks
    head.assert_serves(release)
    assert (worker.status()["release"], worker.status()["node"]) == (release, "worker")
    assert "Worker_TP1" in worker.sh("ps -eo args") and "Worker_TP0" in head.sh("ps -eo args")


def test_nodes_with_no_link_are_refused(pair):
    pair.deploy().exits(1, "The nodes share no subnet", "nothing was changed")


def test_two_nodes_serve_one_model(pair, lan):
    addresses = [lan.plug(box) for box in pair.sparks]
    pair.configure()
    pair.sparkwright("doctor").exits(0, f"{addresses[0]} on link0 to {addresses[1]} on link0")
    output = pair.deploy().exits(0, "clients use its head")
    pair.good = pair.sparks[0].status()["release"]
    assert table(output) == [(pair.good, "verified")] * 2
    assert_serve_as_one(pair, pair.good)
    assert pair.deploy().exits(0).count("Nothing was changed") == 2
    pair.sparkwright("status").exits(0, "the head", "the worker")


def test_the_timer_leaves_a_worker_verified(pair):
    worker = pair.sparks[1]
    worker.sh(f"systemctl start --wait {MAIN.verify_unit}")
    assert worker.status()["verified"]


def test_only_the_members_reach_the_clusters_ports(pair, lan, new_box):
    lan.plug(stranger := new_box("stranger"))
    for box, other in (pair.sparks, pair.sparks[::-1]):
        assert lan.reachable(box, stranger) == {22}
        assert lan.reachable(box, other) > {22}


def test_a_bad_release_is_rolled_back_on_both(pair):
    pair.deploy(**ANSWERS_EMPTY).exits(1, "Check go_task:", f"Release {pair.good} is serving, verified.")
    assert_serve_as_one(pair, pair.good)


@pytest.mark.parametrize("rank", [1, 0], ids=["worker", "head"])
def test_a_node_that_dies_and_returns_rejoins(pair, lan, rank):
    head, dying = pair.sparks[0], pair.sparks[rank]
    start = head.engine_start()
    dying.guest.kill()
    if dying is not head:
        until(lambda: not head.status()["healthy"], 120, every=2)
    dying.boot()
    lan.plug(dying)
    until(lambda: head.engine_start() not in (start, ""), 300, every=2)
    assert_serve_as_one(pair, pair.good)


def test_a_stop_frees_both(pair):
    pair.configure()
    pair.sparkwright("stop").exits(0)
    for box in pair.sparks:
        assert box.sh(f"pgrep -u {paths.USER} || true") == ""


def test_two_nodes_serve_the_newest_vllm_with_a_drafter_and_survive_a_power_cut(new_box, lan, tmp_path):
    disk, drafter = disks.with_runtime(NEWEST, new_box), drafting.make(tmp_path)
    head, worker = nodes = [new_box(name, [disk]) for name in ("newest-head", "newest-worker")]
    for box in nodes:
        scene.place_standin(box.guest)
        drafting.place_drafter(box, drafter)
        lan.plug(box)
    pair = Fleet(tmp_path / "pair", nodes, spark_cluster="pair", spark_max_model_len=4096, **drafting.FROM_A_FOLDER)
    pair.deploy().exits(0, "drafts: pass", "clients use its head")
    release, start = head.status()["release"], head.engine_start()
    assert_serve_as_one(pair, release)
    drafting.assert_drafts_on_the_newest(head)

    worker.guest.kill()
    worker.boot()
    lan.plug(worker)
    until(lambda: head.engine_start() not in (start, ""), 300, every=2)
    assert_serve_as_one(pair, release)
