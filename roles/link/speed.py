"""Measures a cluster's link with iperf3, for `doctor --measure-link`."""

import json
from collections.abc import Iterator
from itertools import product

from pyinfra.api import Host

from sparkwright import remote
from sparkwright.errors import Failure
from sparkwright.release.platforms import PLATFORMS
from sparkwright.remote import connections

from ..preflight import link as cable
from ..preflight.findings import Finding

PORT, SECONDS, STREAMS = 5201, 3, 8
# Each of a port's two interfaces reports 200 Gb/s. A healthy one carries over 90, and a faulty one 8 to 25.
LEAST_SHARE = 0.15
LISTEN = f"""
timeout 30 iperf3 --server --one-off --bind $address --port {PORT} </dev/null >/dev/null 2>&1 &
timeout 5 sh -c "until ss -Hltn src $address:{PORT} | grep -q .; do sleep 0.1; done" || true
"""
SEND = f"""
timeout 20 iperf3 --json --client $address --bind $ours --port {PORT} --time {SECONDS} --parallel {STREAMS} \
    --zerocopy --connect-timeout 5000 || true
"""


def measure(connected: Host) -> list[Finding]:
    """From this node to the next, so that the doctor's round of a cluster has each node send and receive."""
    target = connections.target_of(connected)
    if not target.cluster:
        return [Finding("note", "link-speed", "This host is in no cluster, so there is no link to measure.")]
    following = target.cluster[(target.rank + 1) % len(target.cluster)]
    try:
        with cable.on_node(connected, following) as far:
            for node in (connected, far):
                if not remote.shell(node, "command -v iperf3 || true", sudo=False):
                    return [_unmeasured(f"{node.name} has no iperf3.", "Run `sudo apt install iperf3` on each node.")]
            found = list(_each_subnet(connected, far))
    except Failure as failure:
        return [_unmeasured(f"{following.name}: {failure}")]
    return found or [_unmeasured(f"This host shares no subnet with {following.name} yet.", "Deploy first.")]


def _each_subnet(near: Host, far: Host) -> Iterator[Finding]:
    for ours, theirs in product(_ends(near), _ends(far)):
        if ours.address.network != theirs.address.network or ours.address == theirs.address:
            continue
        remote.shell(far, f"address={theirs.address.ip}{LISTEN}", sudo=False)
        report = remote.shell(near, f"address={theirs.address.ip} ours={ours.address.ip}{SEND}", sudo=False)
        nominal = remote.shell(near, f"cat /sys/class/net/{ours.interface}/speed || echo 0", sudo=False)
        yield judge(f"{ours.interface} to {far.name}", report, int(nominal))


def _ends(node: Host) -> list[cable.End]:
    """Those that the cluster uses, and that are up."""
    settings, reading = connections.target_of(node).settings, remote.shell(node, cable.PROBE, sudo=False)
    used = [end for end in cable.planned(reading, settings.link) if end in cable.ends(reading)]
    return [end for end in used if end.rdma_device or not PLATFORMS[settings.platform].rdma]


def judge(way: str, report: str, nominal_megabits: int) -> Finding:
    """`report` is iperf3's JSON."""
    result = json.loads(report or '{"error": "it gave no answer"}')
    if "error" in result:
        remedy = f"Let port {PORT} through any firewall, and allow jumbo frames on any switch."
        return _unmeasured(f"iperf3 failed on {way}: {result['error']}.", remedy)
    measured, nominal = result["end"]["sum_received"]["bits_per_second"] / 1e9, nominal_megabits / 1e3
    detail = f"{way} carries {measured:.2f} Gb/s"
    if nominal <= 0:
        return Finding("note", "link-speed", f"{detail}, and reports no speed of its own.")
    if measured < LEAST_SHARE * nominal:
        remedy = "Measure with the server idle. If it stays so, reboot both nodes with the cable in."
        return Finding("warn", "link-speed", f"{detail}, far below the {nominal:g} Gb/s that it reports.", remedy)
    return Finding("ok", "link-speed", f"{detail}, and reports {nominal:g} Gb/s.")


def _unmeasured(why: str, remedy: str = "") -> Finding:
    return Finding("warn", "link-speed", f"Not measured. {why}", remedy)
