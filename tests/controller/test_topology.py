"""Clusters and routers in the inventory, and the link between Sparks, from readings in the published shape."""

import json

import pytest
import yaml

from roles.preflight import link
from sparkwright import inventory
from sparkwright.errors import BadInput
from sparkwright.release import serve

OPEN = {"spark_bind": "0.0.0.0"}
PAIR = {"spark_cluster": "pair"}


@pytest.fixture
def load(tmp_path):
    def write_and_load(**groups):
        tree = {group: {"hosts": hosts} for group, hosts in groups.items()}
        (tmp_path / "hosts.yml").write_text(yaml.safe_dump(tree, sort_keys=False))
        return {target.name: target for target in inventory.load(tmp_path)}

    return write_and_load


def reading(number, mtu=9000, cabled=("enp1s0f1np1", "enP2p1s0f1np1"), nets=(177, 178)):
    subnets = {"enP7s7": "192.0.2", "enP2p1s0f1np1": f"192.168.{nets[1]}", "enp1s0f1np1": f"192.168.{nets[0]}"}
    devices = {"enp1s0f1np1": "rocep1s0f1", "enP2p1s0f1np1": "roceP2p1s0f1"}
    interfaces = [
        {
            "ifname": name,
            "flags": ["LOWER_UP"],
            "mtu": mtu,
            "addr_info": [{"local": f"{net}.{number}", "prefixlen": 24}],
        }
        for name, net in subnets.items()
    ]
    ports = (f"{device} port 1 ==> {name} ({'Up' if name in cabled else 'Down'})" for name, device in devices.items())
    return "\n".join([json.dumps(interfaces), *ports])


def test_a_router_gets_each_server_but_no_worker(load):
    sparks = {"a": OPEN | PAIR, "b": OPEN | PAIR, "c": OPEN | {"ansible_host": "2001:db8::1", "spark_port": 9000}}
    found = load(sparks=sparks, routers={"front": {}})
    assert found["front"].backends == {"a": "a:8000", "c": "[2001:db8::1]:9000"}
    assert [name for name, target in found.items() if target.answers] == ["a", "c"]


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ({"sparks": {"a": PAIR}}, r"hosts.yml:4: spark_cluster: a cluster is two hosts or more"),
        (
            {"sparks": {"a": PAIR | {}, "b": PAIR | {"spark_max_images": 1}}},
            "spark_max_images: the nodes of pair differ",
        ),
        ({"sparks": {name: PAIR | {"spark_extra_env": {"VLLM_HOST_IP": "x"}} for name in "ab"}}, "remove VLLM_HOST_IP"),
        ({"sparks": {"a": {}}, "routers": {"r": {}}}, "spark_bind: the router cannot reach a on loopback"),
        ({"sparks": {"a": OPEN | {"ansible_host": "x\n  server y"}}, "routers": {"r": {}}}, "spark_address: give"),
        ({"sparks": {"a": {"spark_router_port": 8000}}, "routers": {"a": {}}}, "own server has that port"),
        ({"sparks": {"a": {"spark_extra_args": "--nnodes 2"}}}, "set spark_cluster"),
    ],
)
def test_what_cannot_work_is_refused(load, groups, message):
    with pytest.raises(BadInput, match=message):
        load(**groups)


def test_a_cluster_has_at_least_the_nodes_that_its_recipe_needs(load, tmp_path):
    (tmp_path / "recipes").mkdir()
    (tmp_path / "recipes/large.yml").write_text("nodes: 3")
    sparks = {name: PAIR | {"spark_recipe": "large"} for name in "abcd"}
    assert [len(load(sparks={name: sparks[name] for name in names})["a"].cluster) for names in ("abc", "abcd")] == [
        3,
        4,
    ]
    with pytest.raises(BadInput, match=r"hosts.yml:5: spark_recipe: it needs 3 Sparks, and pair has 2"):
        load(sparks={name: sparks[name] for name in "ab"})


def test_nccl_gets_the_connectx_link_and_both_its_devices(load):
    head = load(sparks={"a": PAIR, "b": PAIR})["a"]
    nodes, findings = link.examine([reading(11), reading(12)], head)
    assert [finding.level for finding in findings] == ["ok"]
    worker = serve.per_node(head.settings, nodes, "tensor")["001"]
    assert worker.environment == {
        "VLLM_HOST_IP": "192.168.177.12",
        "GLOO_SOCKET_IFNAME": "enp1s0f1np1",
        "NCCL_SOCKET_IFNAME": "enp1s0f1np1",
        "NCCL_IB_HCA": "roceP2p1s0f1,rocep1s0f1",
        "NCCL_IB_DISABLE": "0",
    }
    assert "--node-rank 1 --headless --master-addr 192.168.177.11" in " ".join(worker.arguments)


@pytest.mark.parametrize(
    ("worker", "level", "detail"),
    [
        (reading(12, cabled=()), "stop", "share no subnet on their ConnectX"),
        (reading(12, mtu=1500), "stop", "has MTU 9000"),
        (reading(12, cabled=["enp1s0f1np1"]), "warn", "1 of a port's two interfaces"),
    ],
)
def test_a_bad_link_is_named(load, worker, level, detail):
    _, findings = link.examine([reading(11), worker], load(sparks={"a": PAIR, "b": PAIR})["a"])
    assert findings[-1].level == level and detail in findings[-1].detail


def test_nodes_on_a_switch_get_their_ranks_in_the_inventorys_order(load):
    found = load(sparks={name: dict(PAIR) for name in "dbca"})
    assert [(each.rank, each.answers) for each in found.values()] == [(0, True), (1, False), (2, False), (3, False)]
    nodes, findings = link.examine([reading(number) for number in (14, 12, 13, 11)], found["c"])
    assert [node.address for node in nodes] == [f"192.168.177.{number}" for number in (14, 12, 13, 11)]
    assert [finding.level for finding in findings] == ["ok"]


@pytest.mark.parametrize(
    ("nets", "detail"),
    [
        ([(1, 2), (2, 3), (3, 1)], "cabled as a ring"),
        ([(1, 2), (2, 3), (3, 4), (4, 1)], "cabled as a ring"),
        ([(1, 2), (1, 2), (1, 2), (3, 4)], "With no link at all: d."),
    ],
)
def test_a_ring_and_a_node_that_is_left_out_are_named(load, nets, detail):
    head = load(sparks={name: dict(PAIR) for name in "abcd"[: len(nets)]})["a"]
    nodes, (finding,) = link.examine([reading(11 + rank, nets=own) for rank, own in enumerate(nets)], head)
    assert not nodes and finding.level == "stop" and detail in finding.detail
