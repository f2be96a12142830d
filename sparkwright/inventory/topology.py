"""How the hosts relate: which form a cluster, and which stand behind the routers."""

import re
from dataclasses import replace
from functools import partial
from ipaddress import ip_address
from typing import NoReturn

from host.contract.manifest import NODE_ADDRESS
from sparkwright.errors import BadInput
from sparkwright.inventory import addresses
from sparkwright.inventory.target import Target
from sparkwright.settings import OUTSIDE_A_RELEASE, Settings, recipes
from sparkwright.ssh.options import ARGUMENTS

ROUTERS = "routers"


def arrange(targets: list[Target]) -> list[Target]:
    targets = form_clusters(targets)
    for each in targets:
        _refuse_uneven_cluster(each, targets)
    routers = tuple(each.name for each in targets if ROUTERS in each.groups)
    if not routers:
        return targets
    backends = {each.name: _address(each, routers) for each in targets if each.answers}
    for each in targets:
        if each.serves and each.name in routers and each.settings.router_port in _ports(each.settings):
            _refuse(each, "spark_router_port", f"{each.name}'s own server has that port. Choose another")
    certificates = {each.name: path for each in targets if (path := each.settings.tls_certificate)}
    secured = tuple(name for name in backends if name in certificates)
    of_routers = {name: certificates[name] for name in routers if name in certificates and name not in backends}
    targets = [replace(t, routers_certificates=of_routers) if t.name == next(iter(backends)) else t for t in targets]
    served = {each.name: each.servers for each in targets if each.answers}
    as_router = partial(replace, backends=backends, https_backends=secured, backends_servers=served)
    targets = [as_router(t) if t.name in routers else t for t in targets]
    return [replace(each, routers=routers) for each in targets]


def _ports(settings: Settings) -> tuple[int | None, ...]:
    return settings.port, settings.tls_port if settings.tls_certificate else None, settings.metrics_port


def refuse_repeats(targets: list[Target]) -> None:
    """A second entry for a machine would replace the first's servers."""
    seen: dict[tuple[object, ...], Target] = {}
    for target in (each for each in targets if each.serves):
        address = str(target.connection.get("ssh_hostname", target.name)).lower().rstrip(".")
        route = (target.connection.get("ssh_config_file"), target.connection.get(ARGUMENTS))
        machine = (address, target.connection.get("ssh_port", 22), *map(str, route))
        if (first := seen.setdefault(machine, target)) is not target:
            where = target.where.get("ssh_hostname") or first.where.get("ssh_hostname") or target.folder
            raise BadInput(
                f"{where}: ansible_host: {first.name} and {target.name} are the same machine, "
                "and one entry would undo the other. Keep one of them, and name further models in spark_also_serve."
            )


def form_clusters(targets: list[Target]) -> list[Target]:
    """Refuses nothing. A cluster's ranks follow the inventory's order."""
    return [replace(each, cluster=nodes) if len(nodes := _nodes(each, targets)) > 1 else each for each in targets]


def _nodes(target: Target, targets: list[Target]) -> tuple[Target, ...]:
    name = target.settings.cluster
    if not (name and target.serves):
        return ()
    return tuple(each for each in targets if each.serves and each.settings.cluster == name)


def _refuse_uneven_cluster(target: Target, targets: list[Target]) -> None:
    name, nodes = target.settings.cluster, _nodes(target, targets)
    if not nodes:
        return
    if len(nodes) == 1:
        remedy = f"a cluster is two hosts or more, and {name} is only {target.name}. Set it on their group"
        _refuse(target, "spark_cluster", remedy)
    if (needed := recipes.nodes_for(recipes.stack(target.settings.recipe, target.folder))) > len(nodes):
        remedy = f"it needs {needed} Sparks, and {name} has {len(nodes)}. Add to that cluster, or choose another recipe"
        _refuse(target, "spark_recipe", remedy)
    if NODE_ADDRESS in target.settings.extra_env:
        _refuse(target, "spark_extra_env", f"remove {NODE_ADDRESS}: each node of a cluster has its own, on their link")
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
    bind = ip_address(addresses.bind(settings))
    port = settings.tls_port if settings.tls_certificate else settings.port
    if bind.is_loopback and routers != (target.name,):
        _refuse(target, "spark_bind", f"the router cannot reach {target.name} on loopback. Set it to 0.0.0.0")
    guess = target.connection.get("ssh_hostname", target.name) if bind.is_unspecified else bind
    address = settings.address or str(guess)
    if not re.fullmatch(r"[\w.:-]+", address):
        _refuse(target, "spark_address", f"give the address at which the router reaches {target.name}")
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"


def _refuse(target: Target, key: str, remedy: str) -> NoReturn:
    raise BadInput(f"{target.where.get(key, target.folder)}: {key}: {remedy}.")
