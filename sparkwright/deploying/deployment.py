"""What a host is to run: its settings, and the kit's files that they select."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from host.contract.manifest import id_of
from host.contract.servers import MAIN, Server
from sparkwright import user_files
from sparkwright.bundle import manifest
from sparkwright.inventory.target import Target
from sparkwright.release import locks, sources
from sparkwright.release.serve import Node
from sparkwright.release.sources import Source
from sparkwright.settings import Settings


@dataclass(frozen=True)
class Deployment:
    settings: Settings
    lock: str
    tools_lock: str
    nodes: tuple[Node, ...] = ()  # each node's end of a cluster's link, by rank, once preflight has found them
    size: int = 1  # the number of nodes
    rank: int = 0  # this host's among them
    head: str | None = None  # the head's name, if this host is a worker
    server: Server = MAIN  # whose settings and lock those are
    beside: tuple["Deployment", ...] = ()  # of the host's other servers

    @property
    def of_each_server(self) -> tuple["Deployment", ...]:
        return self, *self.beside

    @property
    def sources(self) -> list[Source]:
        """This server's own."""
        return sources.of(self.settings, self.server)

    @property
    def wheels_folder(self) -> str:
        return self.bundle.wheels_of(self.settings.vllm_version) if self.bundle else "wheels"

    def named(self, lines: Iterable[str]) -> list[str]:
        """Lines about this server."""
        return [line if self.server.is_main else f"{self.server.name}: {line}" for line in lines]

    @property
    def bundle(self) -> manifest.Bundle | None:
        return manifest.read(self.settings.bundle) if self.settings.bundle else None

    @property
    def packages_are_bundled(self) -> bool:
        return bool(self.bundle and self.bundle.os)

    @property
    def runtime(self) -> str:
        return id_of(self.lock)


def make_deployment(target: Target, architecture: str, nodes: tuple[Node, ...] = ()) -> Deployment | None:
    """None if there is no lock for this architecture."""
    own, *others = (_of_one_server(target.for_server(server), architecture) for server in target.servers)
    if own is None or None in others:
        return None
    head, size = target.cluster[0].name if target.rank else None, len(target.cluster) or 1
    return replace(own, nodes=nodes, size=size, rank=target.rank, head=head, beside=tuple(filter(None, others)))


def _of_one_server(target: Target, architecture: str) -> Deployment | None:
    settings = target.settings
    path = locks.find(settings.vllm_version, architecture, target.folder)
    if path is None:
        return None
    lock, tools_lock = user_files.read(path), locks.tools()
    if settings.bundle:  # it outlives the locks of the kit that made it, but does not overrule the inventory's own
        bundle = manifest.read(settings.bundle)
        tools_lock = bundle.lock_of("tools", tools_lock)
        if path.parent == locks.SHIPPED and bundle.has_vllm(settings.vllm_version):
            lock = bundle.lock_of(bundle.wheels_of(settings.vllm_version), lock)
    return Deployment(settings, lock, tools_lock, server=target.server)
