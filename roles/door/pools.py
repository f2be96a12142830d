"""The places to which a door can send a request, and the buffer that it needs in order to choose."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from host.contract.servers import Server
from host.contract.tasks import Task
from sparkwright.settings import Settings

# OpenAI's Python client writes `model` after the messages. This holds a full context of the default model.
LARGE_BUFFER_BYTES = 2 << 20
CONNECTIONS_WITH_A_LARGE_BUFFER = 1024


@dataclass(frozen=True)
class Pool:
    """One server of a host or, at a router, the like servers of all hosts."""

    server: Server
    task: Task
    models: tuple[str, ...]

    @property
    def models_in_hex(self) -> str:
        """A model's name may be any text, which must not reach HAProxy's parser."""
        return " ".join(model.encode().hex().upper() for model in self.models)

    def is_among(self, servers: Mapping[Server, Settings]) -> bool:
        return self.server in servers and servers[self.server].task == self.task


def of(hosts: Iterable[Mapping[Server, Settings]]) -> list[Pool]:
    """The first host's main server comes first."""
    models: dict[tuple[Server, Task], dict[str, None]] = {}
    for servers in hosts:
        for server, settings in servers.items():
            models.setdefault((server, settings.task), {})[settings.served_model_name] = None
    return [Pool(server, task, tuple(names)) for (server, task), names in models.items()]


def share_a_task(pools: list[Pool]) -> bool:
    """Then only the body tells them apart."""
    return len({pool.task for pool in pools}) < len(pools)


def memory_bytes(pools: list[Pool]) -> int:
    """Each connection has a buffer for each direction."""
    return 2 * LARGE_BUFFER_BYTES * CONNECTIONS_WITH_A_LARGE_BUFFER if share_a_task(pools) else 0
