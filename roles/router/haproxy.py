"""A router's part of the door, whose servers are other hosts' doors."""

import re
from pathlib import Path

from pyinfra.api import Host

from host.contract import keys as key_file
from host.contract import paths
from host.contract.door import HOP_NAME
from sparkwright import remote
from sparkwright.errors import Failure
from sparkwright.inventory.target import Target

from ..door import configuration
from . import tls


def keys(router: Host) -> list[str]:
    found = key_file.parse(remote.shell(router, f"cat {paths.ROUTER_KEYS}"))
    if not found or not all(re.fullmatch(r"[\w.~+/=-]+", key, re.ASCII) for key in found):
        raise Failure(f"{paths.ROUTER_KEYS}: put one key on each line, of letters, digits and . ~ + / = - _")
    return found


def part(router: Host, target: Target) -> configuration.Part:
    """Health checks use the newest key, which every server has by now and will keep the longest."""
    own_keys, known_by = keys(router), tls.servers_files(router, target)
    return configuration.of_router(
        target,
        known_keys=[*target.settings.keys.values(), *(key_file.hashed(key.encode()) for key in own_keys)],
        backends=usable_backends(target, known_by),
        key=own_keys[-1],
        known_by=known_by,
        hop=HOP_NAME,
    )


def usable_backends(target: Target, known_by: dict[str, Path]) -> dict[str, str]:
    """Without a server that speaks HTTPS, and whose own certificate the router has never been given."""
    return {name: at for name, at in target.backends.items() if name in known_by or name not in target.https_backends}
