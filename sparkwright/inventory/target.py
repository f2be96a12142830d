"""One host of the inventory, validated."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from host.contract.servers import MAIN, Server
from sparkwright.settings import Settings

LOCAL = "@local"


@dataclass(frozen=True)
class Target:
    name: str
    groups: tuple[str, ...]
    connection: Mapping[str, object] = field(repr=False)
    settings: Settings
    folder: Path
    where: Mapping[str, str] = field(repr=False, default_factory=dict)  # the file and line of each variable
    serves: bool = True  # False for a host that is only a router
    cluster: tuple["Target", ...] = ()  # all nodes, by rank
    routers: tuple[str, ...] = ()  # the whole inventory's
    backends: Mapping[str, str] = field(default_factory=dict)  # a router's: each server's address and port
    own_variables: Mapping[str, object] = field(repr=False, compare=False, default_factory=dict)
    https_backends: tuple[str, ...] = ()  # those of them that speak HTTPS
    routers_certificates: Mapping[str, Path] = field(default_factory=dict)  # the first server watches their expiry
    warnings: tuple[str, ...] = ()  # of what its variables ask for, and the kit does not do
    listed_as: str = ""  # its name in the inventory, where `name` is @local
    issued_keys: tuple[str, ...] = ()  # ids of all that the inventory's file of keys has held
    revoked_keys: tuple[str, ...] = ()  # those of them that the inventory now gives to no host
    key_expiries: Mapping[str, str] = field(default_factory=dict)  # by the id of each key that has one
    locked_vaults: tuple[Path, ...] = ()  # files of its variables that could not be opened
    backends_servers: Mapping[str, Mapping[Server, Settings]] = field(default_factory=dict)  # a router's, by host
    server: Server = MAIN  # whose `settings` those are
    beside: Mapping[Server, Settings] = field(default_factory=dict)  # those of the host's other servers

    @property
    def servers(self) -> dict[Server, Settings]:
        return {self.server: self.settings, **self.beside}

    def for_server(self, server: Server) -> "Target":
        """For a command that concerns one server."""
        others = self.servers
        return replace(self, server=server, settings=others.pop(server), beside=others)

    @property
    def rank(self) -> int:
        """Its place in its cluster. The head has 0, as has a host that serves alone."""
        return [node.name for node in self.cluster].index(self.name) if self.cluster else 0

    @property
    def answers(self) -> bool:
        """Whether it has an API of its own."""
        return self.serves and self.rank == 0
