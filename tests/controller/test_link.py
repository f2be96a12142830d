"""`spark_link`: its values, what the preflight refuses, and the doctor's verdict on a speed."""

import json
from dataclasses import replace
from ipaddress import IPv4Interface
from pathlib import Path

import pytest

from roles.link import speed
from roles.preflight import link, netplan, netplan_reader
from roles.preflight.netplan import Interface, Network
from sparkwright import inventory
from sparkwright.errors import BadInput

PORT, TWIN = "enp1s0f0np0", "enP2p1s0f0np0"
LINK = {PORT: IPv4Interface("192.168.100.1/24")}
SPARK = Network(
    interfaces={
        "enP7s7": Interface(["192.0.2.10/24"], 1500),
        "docker0": Interface(["172.17.0.1/16"], 1500),
        PORT: Interface([], 1500, "02:00:00:00:00:0a", "mlx5_core"),
    },
    definitions={"/etc/netplan/00-installer-config.yaml": {"enP7s7": {}}},
    default_routes=["enP7s7"],
    ssh_routes=["enP7s7"],
    ssh_client="198.51.100.7",
    serves_in_a_cluster=False,
)
SET_UP = replace(
    SPARK,
    interfaces=SPARK.interfaces | {PORT: Interface(["192.168.100.1/24"], 9000)},
    definitions={str(netplan.FILE): {PORT: {}}},
)
WRITTEN = netplan.render(LINK).strip()


def target(value, name="one"):
    return inventory.make_target(name, [], [], {"spark_link": value}, Path())


def refusals(network=SPARK, wanted=LINK, written="", **changes):
    return " ".join(finding.text for finding in netplan.examine(wanted, written, replace(network, **changes)))


@pytest.mark.parametrize("value", [None, "", {}])
def test_an_empty_setting_is_no_link(value):
    assert target(value).settings.link == {}


@pytest.mark.parametrize(
    ("value", "remedy"),
    [
        ("192.168.100.1/24", "write each interface with its address"),
        ({PORT: "192.168.100.1"}, "a prefix length from 8 to 31"),
        ({PORT: ["192.168.100.1/24"]}, "write one IPv4 address"),
        ({PORT: "fd00::1/64"}, "write one IPv4 address"),
        ({PORT: None}, "write one IPv4 address"),
        ({PORT: "192.168.100.0/24"}, "no host can have that address"),
        ({PORT: "127.0.0.2/24"}, "no host can have that address"),
        ({"a; reboot": "192.168.100.1/24"}, "write the name of an interface"),
        ({PORT: "192.168.100.1/24", TWIN: "192.168.100.2/24"}, "share a subnet"),
    ],
)
def test_a_bad_value_gets_its_remedy(value, remedy):
    with pytest.raises(BadInput, match=f"spark_link: .*{remedy}"):
        target(value)


@pytest.mark.parametrize(
    ("definition", "clashes"),
    [
        (f"{PORT}: {{}}", True),
        (f"cx: {{match: {{macaddress: '02:00:00:00:00:0b'}}, set-name: {PORT}}}", True),
        ("all: {match: {name: 'en*'}}", True),
        ("NM-1: {match: {}}", True),
        ("cx: {match: {macaddress: 02:00:00:00:00:0A}}", True),
        ("cx: {match: {driver: [r8127, 'mlx5*']}}", True),
        ("lan: {match: {name: 'en*', driver: r8127}}", False),
        ("lan: {match: {macaddress: '02:00:00:00:00:0b'}}", False),
        ("renderer: NetworkManager, enP7s7: {dhcp4: true}", False),
    ],
)
def test_another_file_clashes_however_it_names_the_interface(tmp_path, definition, clashes):
    (file := tmp_path / "40-cx7.yaml").write_text(f"network: {{ethernets: {{{definition}}}}}")
    said = refusals(definitions={file.name: netplan_reader.definitions(file)})
    assert said.startswith(f"netplan: 40-cx7.yaml also sets up {PORT}") if clashes else said == ""


def test_no_password_leaves_the_host_and_a_broken_file_is_named(tmp_path):
    (file := tmp_path / "90-NM.yaml").write_text("network: {ethernets: {lan: {auth: {password: hunter2}}}}")
    assert netplan_reader.definitions(file) == {"lan": {}}
    file.write_text("network: {password: hunter2")
    assert "90-NM.yaml cannot be read" in refusals(definitions={file.name: netplan_reader.definitions(file)})


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"ssh_routes": [PORT]}, "carries this SSH connection"),
        ({"default_routes": ["enP7s7", PORT]}, "carries the default route"),
        ({"ssh_client": "192.168.100.77"}, "overlaps 192.168.100.77, from which you connect"),
        ({"wanted": {PORT: IPv4Interface("172.17.5.1/24")}}, "overlaps docker0's 172.17.0.1/16"),
        ({"interfaces": {PORT: Interface(master="bond0")}}, "part of bond0"),
        ({"network": SET_UP, "written": WRITTEN, "wanted": {}, "ssh_routes": [PORT]}, "carries this SSH connection"),
    ],
)
def test_a_harmful_change_is_refused(changes, words):
    assert refusals() == "" and words in refusals(**changes)


def test_a_link_that_stays_as_it_is_may_carry_ssh_and_a_cluster():
    assert refusals(SET_UP, written=WRITTEN, ssh_routes=[PORT], serves_in_a_cluster=True) == ""


def test_a_link_that_was_changed_by_hand_is_set_up_again():
    by_hand = replace(SET_UP, interfaces={PORT: Interface(["192.168.100.1/24"], 1500)})
    assert netplan.is_settled(LINK, WRITTEN, SET_UP)
    assert not netplan.is_settled(LINK, WRITTEN, by_hand)
    assert not netplan.is_settled(LINK, WRITTEN + "\n# edited", SET_UP)


def test_a_pulled_cable_is_told():
    pulled = {PORT: Interface(["192.168.100.1/24"], 9000, has_carrier=False)}
    assert f"not in effect on {PORT}. Check the cable" in refusals(SET_UP, written=WRITTEN, interfaces=pulled)


def test_nodes_that_share_an_address_are_refused():
    nodes = tuple(target({PORT: "192.168.100.1/24"}, name) for name in "ab")
    (finding,) = netplan.repeated_addresses(replace(nodes[0], cluster=nodes))
    assert "b has 192.168.100.1 too" in finding.text


def test_the_preflight_sees_the_connectx_link_before_it_is_set_up():
    down = f"[]\nrocep1s0f0 port 1 ==> {PORT} (Down)"
    assert list(link.ends(down)) == []
    assert link.planned(down, LINK) == [link.End(PORT, LINK[PORT], 9000, "rocep1s0f0")]


@pytest.mark.parametrize(("gigabits", "level"), [(13, "warn"), (25, "warn"), (92, "ok")])
def test_the_published_speeds_are_told_apart(gigabits, level):
    report = json.dumps({"end": {"sum_received": {"bits_per_second": gigabits * 1e9}}})
    assert speed.judge("a to b", report, 200_000).level == level


@pytest.mark.parametrize("report", ["", '{"end": {}, "error": "unable to connect"}'])
def test_a_failed_measurement_is_no_pass(report):
    assert str(speed.judge("a to b", report, 200_000)).startswith("WARN  link-speed: Not measured")
