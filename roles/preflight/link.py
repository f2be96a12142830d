"""Finds the cable between a cluster's two nodes, and checks it."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from ipaddress import IPv4Interface

from pyinfra.api import Host

from host.contract import paths
from sparkwright import remote
from sparkwright.errors import Failure
from sparkwright.inventory.target import Target
from sparkwright.release.platforms import PLATFORMS
from sparkwright.release.serve import Node
from sparkwright.remote import connections

from .findings import Finding
from .netplan import MTU as JUMBO
from .netplan import Link

PROBE = "PATH=$PATH:/usr/sbin; ip -json -4 address show up; timeout 10 ibdev2netdev 2>/dev/null || true"
SET_UP = "Cable the QSFP ports, and give each of their interfaces an address in its own subnet, in spark_link."


@dataclass(frozen=True)
class End:
    interface: str
    address: IPv4Interface
    mtu: int
    rdma_device: str | None


def find(connected: Host, target: Target) -> tuple[tuple[Node, ...], list[Finding]]:
    """Both nodes' ends, the head's first; or none, and a finding that stops the deploy."""
    if not target.cluster:
        unpaired = Finding("stop", "link", "spark_cluster needs the kit's own inventory.", "Remove it.")
        return (), [unpaired] if target.settings.cluster else []
    try:
        with on_node(connected, target.peer) as far:
            theirs = remote.shell(far, PROBE, sudo=False)
    except Failure as failure:
        return (), [Finding("stop", "link", f"The other node, {target.peer.name}, cannot be read. {failure}")]
    ours = remote.shell(connected, PROBE)
    readings = [theirs, ours] if target.is_worker else [ours, theirs]
    nodes, findings = examine(readings, target)
    for reading, node in zip(readings, target.cluster, strict=True):
        if not set(planned(reading, node.settings.link)) <= set(ends(reading)):
            return nodes, [*findings, Finding("note", "link", f"{node.name}'s spark_link is not in effect yet.")]
    if nodes and not _reaches(connected, address := nodes[0 if target.is_worker else 1].address):
        return (), [Finding("stop", "link", f"{address} does not answer.", "Check the cable, and any firewall on it.")]
    return nodes, findings


@contextmanager
def on_node(connected: Host, node: Target) -> Iterator[Host]:
    """Another node of the cluster, with no sudo."""
    far = connected.state.inventory.get_host(node.name, None)
    if far and far.connected:  # as in a deploy
        yield far
    else:
        with connections.connected(node, with_sudo=False) as far:
            yield far


def examine(readings: Sequence[str], target: Target) -> tuple[tuple[Node, ...], list[Finding]]:
    rdma = PLATFORMS[target.settings.platform].rdma
    head, worker = (
        [end for end in planned(text, node.settings.link) if end.rdma_device or not rdma]
        for text, node in zip(readings, target.cluster, strict=True)
    )
    pairs = [(a, b) for a in head for b in worker if a.address.network == b.address.network and a.address != b.address]
    if not pairs:
        detail = f"The nodes share no subnet{' on their ConnectX interfaces' if rdma else ''}."
        return (), [Finding("stop", "link", detail, SET_UP)]
    for a, b in pairs:
        if a.mtu != b.mtu:
            detail = f"The head's {a.interface} has MTU {a.mtu}, and the worker's {b.interface} {b.mtu}."
            return (), [Finding("stop", "link", detail, f"Set both to {JUMBO}.")]
    a, b = pairs[0]
    findings = [Finding("ok", "link", f"{a.address.ip} on {a.interface} to {b.address.ip} on {b.interface}.")]
    if rdma and (len(pairs) < 2 or a.mtu < JUMBO):
        detail = f"{len(pairs)} of a port's two interfaces are in use, at MTU {a.mtu}: that is not its full speed."
        findings.append(Finding("warn", "link", detail, SET_UP))
    nodes = (
        Node(str(own[0].address.ip), own[0].interface, sorted({end.rdma_device for end in own if end.rdma_device}))
        for own in zip(*pairs, strict=True)
    )
    return tuple(nodes), findings


def planned(reading: str, link: Link) -> list[End]:
    """A node's ends after the deploy: with `spark_link` exactly those, and otherwise those that it has now."""
    rdma = {name: device for device, name in re.findall(r"^(\S+) port \d+ ==> (\S+)", reading, re.MULTILINE)}
    return [End(name, link[name], JUMBO, rdma.get(name)) for name in sorted(link, key=str.swapcase)] or [*ends(reading)]


def ends(reading: str) -> Iterator[End]:
    interfaces, _, devices = reading.partition("\n")
    rdma = {name: device for device, name in re.findall(r"^(\S+) port \d+ ==> (\S+) \(Up\)", devices, re.MULTILINE)}
    for each in sorted(filter(None, json.loads(interfaces)), key=lambda each: each["ifname"].swapcase()):
        for address in each["addr_info"] if "LOWER_UP" in each["flags"] else ():
            found = IPv4Interface((address["local"], address["prefixlen"]))
            yield End(each["ifname"], found, each["mtu"], rdma.get(each["ifname"]))


def _reaches(connected: Host, address: str) -> bool:
    """A refusal is an answer too."""
    attempt = f"LC_ALL=C timeout 5 bash -c '</dev/tcp/{address}/{paths.LINK_PORT}' 2>&1 && echo answered || true"
    return bool(re.search("answered|refused", remote.shell(connected, attempt)))
