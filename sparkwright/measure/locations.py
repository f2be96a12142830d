"""Where a measurement is taken: at a URL, or on a host of the inventory through a tunnel."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import urlsplit

import gevent
from gevent import monkey

from checks.outcome import Failed, Skipped
from checks.probe import Endpoint, Probe
from host.contract import servers
from sparkwright.errors import Failure
from sparkwright.inventory.target import Target

if TYPE_CHECKING:
    from pyinfra.api import Host

T = TypeVar("T")


@dataclass(frozen=True)
class Server:
    endpoint: Endpoint
    host: "Host | None" = None
    release: str | None = None
    named: servers.Server = servers.MAIN  # which of that host's

    @classmethod
    def at(
        cls, url: str, key: str | None, model: str | None, host: "Host | None" = None, release: str | None = None
    ) -> "Server":
        unlimited = threading.Semaphore(sys.maxsize)  # each measurement sets its own concurrency
        return cls(Endpoint(url.rstrip("/").removesuffix("/v1"), key, model, None, unlimited), host, release)

    def probe(self) -> Probe:
        """A new one for each piece of work, as a probe keeps every reply that it gets."""
        return Probe(self.endpoint)

    def identity(self) -> dict[str, str | None]:
        probe = self.probe()
        listed = {model["id"]: model for model in probe.models()}
        if probe.model not in listed:
            raise Failure(f"The server has no model {probe.model!r}. Give --model one of {list(listed)}.")
        weights = listed[probe.model].get("root")  # vLLM's own field: the path behind the served name
        return {"model": probe.model, "weights": str(weights) if weights else None, "release": self.release}


@dataclass(frozen=True)
class Url:
    url: str
    key: str | None = field(repr=False)
    model: str | None

    @property
    def name(self) -> str:
        parts = urlsplit(self.url)
        return parts.netloc + parts.path.rstrip("/").removesuffix("/v1")

    def visit(self, work: Callable[[Server], T]) -> T:
        with _as_failures():
            return work(Server.at(self.url, self.key, self.model))


@dataclass(frozen=True)
class Deployed:
    target: Target
    server: servers.Server = servers.MAIN

    @property
    def name(self) -> str:
        return self.server.on(self.target.name)

    def visit(self, work: Callable[[Server], T]) -> T:
        from sparkwright.remote import connections, tunnel  # pyinfra is slow to load, and a URL needs none of it

        with connections.connected(self.target) as host, tunnel.opened(host, only=self.server) as api, _as_failures():
            status = api.statuses[self.server]
            if status.task != "chat":
                raise Failure(f"This measures a model that writes text, and {api.model} has the task {status.task}.")
            return work(
                replace(Server.at(api.base_url, api.api_key, api.model, host, status.release), named=self.server)
            )


Location = Url | Deployed


@contextmanager
def _as_failures() -> Iterator[None]:
    """Turns what the checks raise into the errors that a command prints."""
    try:
        yield
    except Failed as failure:
        raise Failure(f"{failure.got}\n  likely cause: {failure.cause}\n  remedy: {failure.remedy}") from None
    except Skipped as reason:
        raise Failure(f"This cannot be measured: {reason}.") from None


def say(location: Location, text: str) -> None:
    print(f"[{location.name}] {text}", file=sys.stderr, flush=True)


def interrupt_in_main() -> None:
    """Under gevent, Ctrl-C would end only the thread that happens to run, so it is sent to the main one."""
    if monkey.is_module_patched("threading"):
        gevent.signal_handler(signal.SIGINT, gevent.kill, gevent.getcurrent(), KeyboardInterrupt)
