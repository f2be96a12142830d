"""How the hosts relate: which two form a cluster, and which stand behind the routers."""

import re
from dataclasses import replace
from typing import NoReturn

from sparkwright.errors import BadInput
from sparkwright.inventory.ssh_arguments import PROXY_COMMAND
from sparkwright.inventory.target import Target
from sparkwright.settings import OUTSIDE_A_RELEASE

ROUTERS = "routers"


def arrange(targets: list[Target]) -> list[Target]:
    targets = pair_up(targets)
    for each in targets:
        _refuse_uneven_cluster(each, targets)
    routers = tuple(each.name for each in targets if ROUTERS in each.groups)
    if not routers:
        return targets
    backends = {each.name: _address(each, routers) for each in targets if each.answers}
    for each in targets:
        if each.serves and each.name in routers and each.settings.router_port == each.settings.port:
            _refuse(each, "spark_router_port", f"{each.name}'s own server has that port. Choose another")
    return [replace(each, routers=routers, backends=backends if each.name in routers else {}) for each in targets]


def refuse_repeats(targets: list[Target]) -> None:
    """A machine runs one server, so a second entry would replace the first's."""
    seen: dict[tuple[object, ...], Target] = {}
    for target in (each for each in targets if each.serves):
        address = str(target.connection.get("ssh_hostname", target.name)).lower().rstrip(".")
        route = (target.connection.get("ssh_config_file"), target.connection.get(PROXY_COMMAND))
        machine = (address, target.connection.get("ssh_port", 22), *map(str, route))
        if (first := seen.setdefault(machine, target)) is not target:
            where = target.where.get("ssh_hostname") or first.where.get("ssh_hostname") or target.folder
            raise BadInput(
                f"{where}: ansible_host: {first.name} and {target.name} are the same machine, "
                "and a machine runs one server. Keep one of them."
            )


def pair_up(targets: list[Target]) -> list[Target]:
    """Refuses nothing. A cluster that is not two hosts is left unpaired."""
    return [replace(each, cluster=nodes) if len(nodes := _nodes(each, targets)) == 2 else each for each in targets]


def _nodes(target: Target, targets: list[Target]) -> tuple[Target, ...]:
    name = target.settings.cluster
    if not (name and target.serves):
        return ()
    return tuple(each for each in targets if each.serves and each.settings.cluster == name)


def _refuse_uneven_cluster(target: Target, targets: list[Target]) -> None:
    name, nodes = target.settings.cluster, _nodes(target, targets)
    if not nodes:
        return
    if len(nodes) != 2:
        members = ", ".join(each.name for each in nodes)
        _refuse(target, "spark_cluster", f"a cluster is two hosts, and {name} is {members}. Set it on a group of two")
    head, ours = nodes[0].settings.public(OUTSIDE_A_RELEASE), target.settings.public(OUTSIDE_A_RELEASE)
    differing = [key for key in ours if ours[key] != head[key]]
    for masked in ("extra_args", "extra_env"):
        if getattr(target.settings, masked) != getattr(nodes[0].settings, masked):
            differing.append(f"spark_{masked}")
    for key in differing:
        culprit = target if key in target.where else nodes[0]
        _refuse(culprit, key, f"the nodes of {name} differ in it. Set it once, for their group")


def _address(target: Target, routers: tuple[str, ...]) -> str:
    settings = target.settings
    if settings.bind.is_loopback and routers != (target.name,):
        _refuse(target, "spark_bind", f"the router cannot reach {target.name} on loopback. Set it to 0.0.0.0")
    guess = target.connection.get("ssh_hostname", target.name) if settings.bind.is_unspecified else settings.bind
    address = settings.address or str(guess)
    if not re.fullmatch(r"[\w.:-]+", address):
        _refuse(target, "spark_address", f"give the address at which the router reaches {target.name}")
    return f"[{address}]:{settings.port}" if ":" in address else f"{address}:{settings.port}"


def _refuse(target: Target, key: str, remedy: str) -> NoReturn:
    raise BadInput(f"{target.where.get(key, target.folder)}: {key}: {remedy}.")
