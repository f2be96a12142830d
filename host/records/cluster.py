"""Which cluster this host was last deployed in. Each release names its own nodes, which may be others."""

from host.contract import paths, wire
from host.contract.replies import Link

from . import store


def link() -> Link:
    stored = store.read(paths.LINK, dict) or {}
    others = [stored["peer"]] if "peer" in stored else []  # as kits wrote it while a cluster was a pair
    return wire.parse(Link, {"others": others} | stored)


def keep(new: Link) -> None:
    store.write(paths.LINK, new)
