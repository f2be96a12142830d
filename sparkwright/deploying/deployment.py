"""What a host is to run: its settings, and the kit's files that they select."""

from dataclasses import dataclass

from host.contract.manifest import id_of
from sparkwright import user_files
from sparkwright.bundle import manifest
from sparkwright.inventory.target import Target
from sparkwright.release import locks
from sparkwright.release.serve import Node
from sparkwright.settings import Settings


@dataclass(frozen=True)
class Deployment:
    settings: Settings
    lock: str
    tools_lock: str
    nodes: tuple[Node, ...] = ()  # a cluster's head and worker
    head: str | None = None  # the head's name, if this host is the worker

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
    settings = target.settings
    path = locks.find(settings.vllm_version, architecture, target.folder)
    if path is None:
        return None
    lock, tools_lock = user_files.read(path), locks.tools()
    if settings.bundle:  # it outlives the locks of the kit that made it, but does not overrule the inventory's own
        bundle = manifest.read(settings.bundle)
        tools_lock = bundle.lock_of("tools", tools_lock)
        if path.parent == locks.SHIPPED and bundle.has_vllm(settings.vllm_version):
            lock = bundle.lock_of("wheels", lock)
    head = target.cluster[0].name if target.is_worker else None
    return Deployment(settings, lock, tools_lock, nodes, head)
