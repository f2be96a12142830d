"""One model on several hosts, over Gloo: on four by tensor parallelism, and on three by a pipeline.

The tests run in order.
"""

from pathlib import Path

import pytest

from host.contract import paths
from host.contract.servers import MAIN
from rehearsal import scene
from tests.support import cabling, standin_hub
from tests.support.box import ANSWERS_EMPTY, MUTE, QUICK_TO_START, until
from tests.support.fleet import Fleet, table
from tests.support.old_kits import OldKit, leave_only_the_runtime

pytestmark = pytest.mark.faults
SHAPE = ("--heads=4", "--layers=3")
# Only the head has a hub at that address.
FROM_THE_HUB = {"spark_model": standin_hub.MODEL, "spark_hf_endpoint": f"http://127.0.0.1:{standin_hub.PORT}"}


@pytest.fixture(scope="module")
def node_disks(new_box, installed_disk):
    box = new_box("node", [installed_disk])
    cabling.install_netplan(box)
    scene.place_standin(box.guest, scene.MODEL, *SHAPE)
    scene.place_standin(box.guest, MUTE, *SHAPE, "--stop-in-think")
    box.guest.kill()
    return [box.guest.disk, installed_disk]


@pytest.fixture(scope="module", params=[4, 3], ids=["four", "three"])
def lab(request, new_box, node_disks, tmp_path_factory):
    nodes = [new_box(f"rank{rank}of{request.param}", node_disks) for rank in range(request.param)]
    nodes[0].sh(f"python3 - {scene.MODEL}", Path(standin_hub.__file__).read_bytes())
    fleet = Fleet(tmp_path_factory.mktemp("lab"), nodes, spark_cluster="lab", spark_max_model_len=4096, **FROM_THE_HUB)
    with cabling.switch() as fleet.lan:
        fleet.host_settings = {box: fleet.lan.plug(box) for box in nodes}
        yield fleet
    for box in nodes:
        box.guest.down()


def assert_serve_as_one(nodes, release):
    nodes[0].assert_serves(release)
    split = "PP" if len(nodes) == 3 else "TP"
    for rank, box in enumerate(nodes):
        status = box.status()
        assert (status["release"], status["rank"], status["nodes"]) == (release, rank, len(nodes))
        assert f"Worker_{split}{rank}" in box.sh("ps -eo args")


def test_the_nodes_get_their_link_and_serve_one_model_that_only_the_head_downloads(lab):
    size = len(lab.sparks)
    output = ""
    if size == 3:
        output = lab.deploy().exits(1, "needs a pipeline on 3 nodes", "set spark_speculative_tokens to 0")
        lab.settings["spark_speculative_tokens"] = 0
    split = "a pipeline" if size == 3 else "tensor parallelism"
    served = lab.deploy().exits(0, f"spans {size} nodes by {split}", "clients use its head")
    assert [(output + served).count(f"model.safetensors from the {it}") for it in ("hub", "head")] == [1, size - 1]
    lab.good = lab.sparks[0].status()["release"]
    assert table(served) == [(lab.good, "verified")] * size
    assert_serve_as_one(lab.sparks, lab.good)
    assert lab.deploy().exits(0).count("Nothing was changed") == size
    lab.sparkwright("status").exits(0, "the head", f"rank {size - 1}")


def test_the_timer_leaves_a_worker_verified(lab):
    worker = lab.sparks[-1]
    worker.sh(f"systemctl start --wait {MAIN.verify_unit}")
    assert worker.status()["verified"]


def test_only_the_members_reach_the_clusters_ports(lab, new_box, node_disks):
    stranger = new_box(f"stranger{len(lab.sparks)}", node_disks)
    address = lab.lan.plug(stranger)["spark_link"]["link0"]
    stranger.sh(f"ip address add {address} dev link0; ip link set link0 up")
    for box, other in ((lab.sparks[0], lab.sparks[-1]), (lab.sparks[-1], lab.sparks[1])):
        assert lab.lan.reachable(box, stranger) == {22}
        assert lab.lan.reachable(box, other) > {22}
    stranger.guest.down()


def test_a_bad_release_is_rolled_back_on_all(lab):
    lab.deploy(**ANSWERS_EMPTY).exits(1, "Check go_task:", f"Release {lab.good} is serving, verified.")
    assert_serve_as_one(lab.sparks, lab.good)


def test_a_node_that_loses_power_rejoins(lab):
    """Of four it is a worker, and of three the head."""
    head = lab.sparks[0]
    start, dying = head.engine_start(), lab.sparks[2] if len(lab.sparks) == 4 else head
    dying.guest.kill()
    if dying is not head:
        until(lambda: not head.engine_start(), 120, every=2)
    dying.boot()
    lab.lan.plug(dying)
    until(lambda: head.engine_start() not in (start, ""), 300, every=2)
    assert_serve_as_one(lab.sparks, lab.good)


def test_a_stop_frees_all(lab):
    lab.configure()
    lab.sparkwright("stop").exits(0)
    for box in lab.sparks:
        assert box.sh(f"pgrep -u {paths.USER} || true") == ""


def test_a_pair_of_the_released_kit_is_upgraded_gains_a_node_and_goes_back(new_box, node_disks, lan, tmp_path):
    *pair, third = nodes = [new_box(f"released{rank}", node_disks) for rank in range(3)]
    head, settings = pair[0], QUICK_TO_START | {"spark_cluster": "pair", "spark_gate": "health,answer"}
    for box in nodes:
        lan.plug(box)
    for box in pair:
        leave_only_the_runtime(box)
    Fleet(head.inventory, pair, **settings).configure()
    OldKit("ccd378c", tmp_path)(head, "deploy").exits(0)
    released = head.status()["release"]

    grown = Fleet(head.inventory, nodes, **settings)
    grown.deploy().exits(0, "spans 3 nodes by a pipeline")
    assert_serve_as_one(nodes, head.status()["release"])

    grown.sparkwright("rollback").exits(0)
    assert_serve_as_one(pair, released)
    assert third.sh(f"pgrep -u {paths.USER} || true") == ""
