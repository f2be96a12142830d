"""Decides whether `spark_link` may be written. The role `link` writes it."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from ipaddress import IPv4Interface, ip_address
from pathlib import Path
from typing import Any

from pyinfra.api import Host

from host.contract import paths
from sparkwright import remote
from sparkwright.errors import Failure
from sparkwright.inventory.target import Target

from .findings import Finding

Link = Mapping[str, IPv4Interface]
FILE = Path("/etc/netplan/60-sparkwright.yaml")
MTU = 9000
READER = Path(__file__).with_name("netplan_reader.py")
NEEDS_NETPLAN = "test -e /usr/sbin/netplan || { echo 'spark_link needs netplan. Install netplan.io.' >&2; exit 1; }"
HEADING = "# Managed by sparkwright: spark_link\nnetwork:\n  version: 2\n"
# It names no renderer, so the host's own applies. With `optional`, a boot does not wait for a missing cable.
ENTRY = """\
    "{name}":
      addresses: [{address}]
      mtu: {mtu}
      dhcp4: false
      dhcp6: false
      link-local: []
      optional: true
"""


@dataclass(frozen=True)
class Interface:
    addresses: list[str] = field(default_factory=list)  # with prefix lengths
    mtu: int = 0
    mac: str = ""
    driver: str = ""
    master: str = ""  # its bridge or bond
    has_carrier: bool = True


@dataclass(frozen=True)
class Network:
    """A host's network, as netplan_reader.py prints it."""

    interfaces: dict[str, Interface]
    definitions: dict[str, dict[str, Any] | None]  # by netplan file, how each names its interface; None if unreadable
    default_routes: list[str]
    ssh_routes: list[str]  # the interfaces that carry the controller's connection
    ssh_client: str
    serves_in_a_cluster: bool


def render(link: Link) -> str:
    entries = (ENTRY.format(name=name, address=link[name], mtu=MTU) for name in sorted(link))
    return HEADING + ("  ethernets:\n" + "".join(entries) if link else "")


def read(connected: Host) -> Network:
    ssh = remote.shell(connected, "printenv SSH_CONNECTION || true", sudo=False).split()  # sudo drops it
    ends = " ".join(str(ip_address(address.partition("%")[0])) for address in ssh[::2])
    found = json.loads(
        remote.shell(connected, f"{NEEDS_NETPLAN}; {paths.PYTHON} -I - {ends}", READER.read_text("utf-8"))
    )
    return Network(**found | {"interfaces": {name: Interface(**it) for name, it in found["interfaces"].items()}})


def is_settled(link: Link, written: str, network: Network) -> bool:
    """`written` is what the kit's file holds now."""
    return written == (render(link).strip() if link else "") and not _not_in_effect(link, network)


def _not_in_effect(link: Link, network: Network) -> list[str]:
    live = {name: network.interfaces.get(name, Interface()) for name in link}
    return [
        name for name, it in live.items() if not (str(link[name]) in it.addresses and it.mtu == MTU and it.has_carrier)
    ]


def find(connected: Host, target: Target, written: str) -> list[Finding]:
    if not (target.settings.link or written):
        return []
    try:
        return [*repeated_addresses(target), *examine(target.settings.link, written, read(connected))]
    except Failure as failure:
        return [_stop(str(failure))]


def examine(link: Link, written: str, network: Network) -> Iterator[Finding]:
    yield from _clashes(link, network)
    if is_settled(link, written, network):
        return
    if link and written == render(link).strip():
        detail = f"spark_link is written, but not in effect on {', '.join(_not_in_effect(link, network))}."
        yield Finding("warn", "netplan", detail, "Check the cable. A deploy sets it up again.")
    touched = link.keys() | (network.definitions.get(str(FILE)) or {}).keys()
    for name in sorted(touched):
        yield from _in_use(name, network)
    for name, address in link.items():
        yield from _unsuitable(name, address, network, touched)
    if network.serves_in_a_cluster:
        yield _stop("Setting up spark_link would cut the cluster that runs on it.", "Run `sparkwright stop` first.")


def repeated_addresses(target: Target) -> Iterator[Finding]:
    ours = {address.ip for address in target.settings.link.values()}
    for node in (node for node in target.cluster if node.name != target.name):
        for address in (each.ip for each in node.settings.link.values() if each.ip in ours):
            yield _stop(f"{node.name} has {address} too.", "Set spark_link for each host, with addresses of its own.")


def _clashes(link: Link, network: Network) -> Iterator[Finding]:
    """Netplan would join two files' addresses, or let one file win in silence."""
    for file, definitions in network.definitions.items():
        if definitions is None:
            yield _stop(f"{file} cannot be read as netplan's YAML.", "Mend it; `sudo netplan get` says where.")
        elif file != str(FILE):
            for name in link:
                interface = network.interfaces.get(name, Interface())
                if any(_defines(*each, name, interface) for each in definitions.items()):
                    yield _stop(f"{file} also sets up {name}.", "Take it out of that file, or out of spark_link.")


def _defines(key: str, definition: Mapping[str, Any], name: str, interface: Interface) -> bool:
    if name in (key, definition.get("set-name")):
        return True
    if (match := definition.get("match")) is None:
        return False
    drivers = match.get("driver", "*")
    return (
        fnmatchcase(name, match.get("name", "*"))
        and match.get("macaddress", interface.mac).lower() == interface.mac
        and any(fnmatchcase(interface.driver, each) for each in ([drivers] if isinstance(drivers, str) else drivers))
    )


def _in_use(name: str, network: Network) -> Iterator[Finding]:
    if name in network.ssh_routes:
        remedy = "Name only ConnectX interfaces in spark_link, and connect by another."
        yield _stop(f"spark_link would change {name}, which carries this SSH connection.", remedy)
    if name in network.default_routes:
        remedy = "Name only ConnectX interfaces that lead to the other nodes."
        yield _stop(f"spark_link would change {name}, which carries the default route.", remedy)


def _unsuitable(name: str, address: IPv4Interface, network: Network, touched: set[str]) -> Iterator[Finding]:
    if name not in network.interfaces:
        detail = f"spark_link names {name}, and this host has only {', '.join(network.interfaces)}."
        yield _stop(detail, "Correct the name. If the ConnectX is missing, reboot with its cable in.")
    elif master := network.interfaces[name].master:
        yield _stop(f"spark_link names {name}, which is part of {master}.", "Take it out of one of them.")
    others = {other: it for other, it in network.interfaces.items() if other not in touched}
    taken = [
        f"{other}'s {theirs}"
        for other, it in others.items()
        for theirs in it.addresses
        if IPv4Interface(theirs).network.overlaps(address.network)
    ]
    if network.ssh_client and ip_address(network.ssh_client) in address.network and name not in network.ssh_routes:
        taken.append(f"{network.ssh_client}, from which you connect")
    if taken:
        yield _stop(f"The subnet of {name}, {address.network}, overlaps {taken[0]}.", "Choose another in spark_link.")


def _stop(detail: str, remedy: str = "") -> Finding:
    return Finding("stop", "netplan", detail, remedy)
