"""`spark_link` through real netplan, with no engine. The tests run in order.

The head renders for NetworkManager, as DGX OS does, and the worker for systemd-networkd.
"""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from host.contract.servers import MAIN
from roles.preflight.netplan import FILE
from sparkwright import KIT
from tests.support import cabling, fleet
from tests.support.box import BIN, Run, until

pytestmark = pytest.mark.faults

ONLY_THE_LINK = """
from pyinfra import host
from sparkwright import roles

if deployment := roles.preflight.admit(roles.target_of(host)):
    roles.base.take_lease()
    roles.link.apply(deployment)
"""
PAST_THE_PREFLIGHT = """
from pyinfra import host
from sparkwright import roles
from sparkwright.deploying.deployment import make_deployment

roles.link.SECONDS_TO_CONFIRM = {seconds}
roles.base.take_lease()
roles.link.apply(make_deployment(roles.target_of(host), "x86_64"))
"""
CUTTING_SSH = {"head": {"link0": "10.0.2.1/29"}, "worker": {"link0": "10.0.2.5/29"}}  # the controller is 10.0.2.2


class Pair(fleet.Fleet):
    def link(self, script=ONLY_THE_LINK, **changes):
        """`changes` has the link of the head or the worker, in place of its usual one."""
        self.write(**changes)
        (deploy := self.folder.parent / "only_the_link.py").write_text(script)
        return Run([BIN / "pyinfra", "-y", "--config", KIT / "config.py", self.folder, deploy])

    def write(self, **changes):
        for role, box in zip(("head", "worker"), self.sparks, strict=True):
            self.host_settings[box] = {"spark_link": changes[role]} if role in changes else self.usual[box]
        self.configure()


@pytest.fixture(scope="module")
def lan():
    with cabling.switch() as switch:
        yield switch


@pytest.fixture(scope="module")
def nodes(new_box, lan):
    boxes = [new_box("link-head"), new_box("link-worker")]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda box: cabling.install_netplan(box, box is boxes[0], "iperf3"), boxes))
    return {box: lan.plug(box) for box in boxes}


@pytest.fixture
def pair(nodes, tmp_path):
    pair = Pair(tmp_path / "inventory", list(nodes), spark_cluster="pair", spark_model="/srv")
    pair.usual = nodes
    return pair


def state(box):
    (link,) = json.loads(box.sh("ip -json address show link0"))
    return [f"{it['local']}/{it['prefixlen']}" for it in link["addr_info"] if it["family"] == "inet"], link["mtu"]


def await_the_usual(pair):
    for number, box in enumerate(pair.sparks, 1):
        until(lambda box=box, number=number: state(box) == ([f"10.99.0.{number}/24"], 9000), 30)


def await_no_link(pair):
    for box in pair.sparks:
        until(lambda box=box: state(box)[0] == [], 30)
        assert box.sh("find /etc/netplan /run -name '60-sparkwright*'") == ""


def test_plan_and_a_dry_run_show_the_link_and_change_nothing(pair):
    pair.write()
    Run([BIN / "pyinfra", "--dry", pair.folder, "deploy.py"]).exits(0, "The link's addresses")
    pair.sparkwright("plan").exits(0, f"Write {FILE} (link0 10.99.0.1/24, MTU 9000)", "link0 10.99.0.2/24")
    pair.sparkwright("doctor").exits(0, "spark_link is not in effect yet")
    await_no_link(pair)


def test_what_would_harm_the_host_is_refused(pair):
    head = pair.sparks[0]
    clash = "network: {version: 2, ethernets: {cx7: {match: {name: 'link*'}, dhcp4: true}}}"
    head.sh("cat >/etc/netplan/40-cx7.yaml", clash.encode())
    run = pair.link(head={"link0": "10.0.2.1/30"}, worker={"tap0": "10.99.0.2/24", "link7": "10.98.0.2/24"})
    run.exits(
        1,
        "/etc/netplan/40-cx7.yaml also sets up link0",
        "overlaps tap0's 10.0.2.100/24",
        "tap0, which carries this SSH connection",
        "tap0, which carries the default route",
        "spark_link names link7, and this host has only lo, tap0, link0",
    )
    head.sh("rm /etc/netplan/40-cx7.yaml")
    await_no_link(pair)


def test_both_renderers_set_it_up_and_a_second_deploy_changes_nothing(pair):
    head, worker = pair.sparks
    pair.link().exits(0, "Setting up the link")
    await_the_usual(pair)
    assert "netplan-link0:link0" in head.sh("nmcli --terse --fields NAME,DEVICE connection show --active")
    assert "10-netplan-link0.network" in worker.sh("networkctl status link0")
    assert head.sh(f"stat -c %a {FILE}") == "600"

    before = [box.everything() for box in pair.sparks]
    assert "Setting up the link" not in pair.link().exits(0)
    assert [box.everything() for box in pair.sparks] == before
    assert "netplan" not in pair.sparkwright("plan").exits(0)


def test_the_doctor_measures_it_and_tells_when_it_is_slow(pair):
    head, worker = pair.sparks
    pair.write()
    head.sh("tc qdisc add dev link0 root tbf rate 100mbit burst 1mb latency 50ms")
    output = pair.sparkwright("doctor", "--measure-link").exits(0)
    head.sh("tc qdisc del dev link0 root")
    slow = rf"WARN  link-speed: link0 to {worker.guest.name} carries 0\.[01]\d Gb/s, far below the 10 Gb/s"
    assert re.search(slow, output) and f"link0 to {head.guest.name} carries" in output, output


def test_a_switch_that_drops_large_packets_is_named(pair, lan):
    fleet.ip(lan._pid, "link set cable1 mtu 1500")
    run = pair.link()
    run.process.wait()
    fleet.ip(lan._pid, "link set cable1 mtu 9000")
    run.exits(1, "does not answer a packet of 9000 bytes at 10.99.0.2")


def test_the_link_of_a_running_cluster_is_not_changed(pair):
    head = pair.sparks[0]
    head.sh(f"mkdir -p {MAIN.current}; cat >{MAIN.current}/manifest.json", b'{"arguments": ["--nnodes", "2"]}')
    head.sh(f"systemd-run --unit {MAIN.unit} sleep infinity")  # only the unit's state and the manifest are read
    run = pair.link(head={"link0": "10.99.0.9/24"})
    run.process.wait()
    head.sh(f"systemctl stop {MAIN.unit}; rm -r {MAIN.current}")
    run.exits(1, "Run `sparkwright stop` first")
    await_the_usual(pair)


def cut_off(pair, seconds):
    """Returns the deploy, once each host has been seen to route the controller into the link."""
    run, seen = pair.link(PAST_THE_PREFLIGHT.format(seconds=seconds), **CUTTING_SSH), set()
    until(lambda: seen.update(filter(is_cut_off, pair.sparks)) or len(seen) == 2, 30, every=0.05)
    return run


def is_cut_off(box):
    return "link0\t0002000A" in Path(f"/proc/{box.guest.pid}/net/route").read_text()


def test_hosts_that_are_cut_off_undo_the_change_with_no_controller(pair):
    before = [box.sh(f"cat {FILE}") for box in pair.sparks]
    cut_off(pair, 5).process.kill()
    until(lambda: not any(map(is_cut_off, pair.sparks)), 30)
    await_the_usual(pair)
    assert [box.sh(f"cat {FILE}") for box in pair.sparks] == before


def test_a_controller_that_waits_is_told_of_the_undo(pair):
    cut_off(pair, 5).exits(1, "cut the host off, and it has undone the change")
    await_the_usual(pair)


def test_a_power_cut_undoes_a_change_on_trial_and_keeps_the_link(pair, lan):
    cut_off(pair, 600).process.kill()
    for box in pair.sparks:
        box.guest.kill()
        box.boot()
        lan.plug(box)
    await_the_usual(pair)


def test_netplans_own_refusal_is_passed_on(pair):
    head = pair.sparks[0]
    head.sh("cat >/etc/netplan/70-slip.yaml", b"network: {ethernets: {eth9: {adresses: []}}}")
    run = pair.link(head={"link0": "10.99.0.9/24"})
    run.process.wait()
    head.sh("rm /etc/netplan/70-slip.yaml")
    run.exits(1, "the host has undone the change", "70-slip.yaml", "unknown key 'adresses'")
    await_the_usual(pair)


def test_emptying_the_setting_takes_it_away(pair):
    del pair.settings["spark_cluster"]
    pair.write(head={}, worker=None)
    assert pair.sparkwright("plan").exits(0).count(f"Remove {FILE}") == 2
    pair.link(head={}, worker=None).exits(0)
    await_no_link(pair)


def test_uninstall_takes_it_away_unless_ssh_uses_it(pair):
    head, worker = pair.sparks
    pair.link().exits(0)
    await_the_usual(pair)
    worker.sh("systemd-run --unit visitor bash -c 'exec 3<>/dev/tcp/10.99.0.1/22; sleep 100'")
    pair.sparkwright("uninstall", "--limit", head.guest.name).exits(0, f"Kept {FILE}, since an SSH session uses")
    worker.sh("systemctl stop visitor")
    assert "Kept" not in pair.sparkwright("uninstall").exits(0)
    await_no_link(pair)
