"""The value of `spark_link`."""

import re
from ipaddress import IPv4Interface
from itertools import combinations
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

EXAMPLE = "such as {enp1s0f0np0: 192.168.100.1/24}"


def _mapping(value: object) -> object:
    if value == "":
        return {}
    if not isinstance(value, dict):
        raise ValueError(f"write each interface with its address, {EXAMPLE}")
    return value


def _interface(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_.-]{0,14}", name):
        raise ValueError("write the name of an interface, as `ibdev2netdev` shows it")
    return name


def _address(text: object) -> IPv4Interface:
    try:
        address = IPv4Interface(str(text).strip())
    except ValueError:
        raise ValueError(f"write one IPv4 address with its prefix length, {EXAMPLE}") from None
    ip, subnet = address.ip, address.network
    if subnet.num_addresses == 1 or subnet.prefixlen < 8:
        raise ValueError(f"give the address a prefix length from 8 to 31, {EXAMPLE}")
    is_an_edge = subnet.num_addresses > 2 and ip in (subnet.network_address, subnet.broadcast_address)
    if is_an_edge or ip.is_loopback or ip.is_multicast or ip.is_reserved:
        raise ValueError(f"no host can have that address. Choose another, {EXAMPLE}")
    return address


def _each_in_its_own_subnet(link: dict[str, IPv4Interface]) -> dict[str, IPv4Interface]:
    for first, second in combinations(link, 2):
        if link[first].network.overlaps(link[second].network):
            raise ValueError(f"{first} and {second} share a subnet, so one would carry all. Give each its own")
    return link


Link = Annotated[
    dict[Annotated[str, AfterValidator(_interface)], Annotated[IPv4Interface, BeforeValidator(_address)]],
    BeforeValidator(_mapping),
    AfterValidator(_each_in_its_own_subnet),
]
