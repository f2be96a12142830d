"""Finds the network that joins a cluster's nodes, by a cable or a switch, and checks it."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from ipaddress import IPv4Interface, IPv4Network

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
UNUSED_PORT = paths.LINK_PORT + 1  # a running cluster's own ports are closed to a node that has yet to join
SET_UP = "Cable the QSFP ports, and give each of their interfaces an address in its own subnet, in spark_link."


@dataclass(frozen=True)
class End:
    interface: str
    address: IPv4Interface
    mtu: int
    rdma_device: str | None


Ends = Mapping[str, Sequence[End]]  # by each node's name, in the order of their ranks


def find(connected: Host, target: Target) -> tuple[tuple[Node, ...], list[Finding]]:
    """Each node's end, by rank; or none, and a finding that stops the deploy."""
    if not target.cluster:
        unlisted = Finding("stop", "link", "spark_cluster needs the kit's own inventory.", "Remove it.")
        return (), [unlisted] if target.settings.cluster else []
    readings = []
    for node in target.cluster:
        try:
            with on_node(connected, node) as each:
                readings.append(remote.shell(each, PROBE, sudo=False))
        except Failure as failure:
            return (), [Finding("stop", "link", f"The node {node.name} cannot be read. {failure}")]
    nodes, findings = examine(readings, target)
    for reading, node in zip(readings, target.cluster, strict=True):
        if not set(planned(reading, node.settings.link)) <= set(ends(reading)):
            return nodes, [*findings, Finding("note", "link", f"{node.name}'s spark_link is not in effect yet.")]
    for address in (node.address for rank, node in enumerate(nodes) if rank != target.rank):
        if not _reaches(connected, address):
            remedy = "Check the cables, and any firewall on them."
            return (), [Finding("stop", "link", f"{address} does not answer.", remedy)]
    return nodes, findings


@contextmanager
def on_node(connected: Host, node: Target) -> Iterator[Host]:
    """Any node of the cluster, with no sudo."""
    far = connected.state.inventory.get_host(node.name, None)
    if far and far.connected:  # as in a deploy
        yield far
    else:
        with connections.connected(node, with_sudo=False) as far:
            yield far


def examine(readings: Sequence[str], target: Target) -> tuple[tuple[Node, ...], list[Finding]]:
    rdma = PLATFORMS[target.settings.platform].rdma
    every = {
        node.name: [end for end in planned(reading, node.settings.link) if end.rdma_device or not rdma]
        for node, reading in zip(target.cluster, readings, strict=True)
    }
    members = _members(every)
    shared = [subnet for subnet, names in members.items() if len(names) == len(every)]
    if not shared:
        return (), [_why_not_joined(every, members, " on their ConnectX interfaces" if rdma else "")]
    for subnet in shared:
        mtus = {f"{name}'s {end.interface}": end.mtu for name in every for end in _within(every[name], [subnet])}
        if len(set(mtus.values())) > 1:
            detail = ", ".join(f"{end} has MTU {mtu}" for end, mtu in mtus.items())
            return (), [Finding("stop", "link", f"{detail}.", f"Set all to {JUMBO}, as spark_link does.")]
    used = [_within(own, shared) for own in every.values()]
    findings = [Finding("ok", "link", " to ".join(f"{end.address.ip} on {end.interface}" for end, *_ in used) + ".")]
    rails, mtu = min(map(len, used)), min(end.mtu for end in used[0])
    if rdma and (rails < 2 or mtu < JUMBO):
        detail = f"{rails} of a port's two interfaces are in use, at MTU {mtu}: that is not its full speed."
        findings.append(Finding("warn", "link", detail, SET_UP))
    return tuple(map(_node, used)), findings


def _members(every: Ends) -> dict[IPv4Network, list[str]]:
    """Each subnet that joins nodes, with their names. One in which they have the same address, as Docker's, is none."""
    found = {}
    for subnet in dict.fromkeys(end.address.network for own in every.values() for end in own):
        inside = {name: own[0].address for name in every if (own := _within(every[name], [subnet]))}
        if 1 < len(inside) == len(set(inside.values())):
            found[subnet] = list(inside)
    return found


def _why_not_joined(every: Ends, members: Mapping[IPv4Network, list[str]], where: str) -> Finding:
    neighbours = {
        name: {each for names in members.values() if name in names for each in names} - {name} for name in every
    }
    if all(len(each) >= 2 for each in neighbours.values()):
        detail = "The nodes are cabled as a ring, each to its neighbours, and the kit does not set NCCL up for one."
        return Finding("stop", "link", detail, "Cable them to one switch, with each subnet on all of them.")
    apart = [name for name, each in neighbours.items() if not each]
    detail = f"The nodes share no subnet{where}." + (f" With no link at all: {', '.join(apart)}." if apart else "")
    return Finding("stop", "link", detail, SET_UP)


def _within(own: Sequence[End], subnets: Sequence[IPv4Network]) -> list[End]:
    return [end for subnet in subnets for end in own if end.address.network == subnet]


def _node(own: Sequence[End]) -> Node:
    devices = sorted({end.rdma_device for end in own if end.rdma_device})
    return Node(str(own[0].address.ip), own[0].interface, devices)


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
    attempt = f"LC_ALL=C timeout 5 bash -c '</dev/tcp/{address}/{UNUSED_PORT}' 2>&1 && echo answered || true"
    return bool(re.search("answered|refused", remote.shell(connected, attempt)))
