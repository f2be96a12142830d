"""Holds a tunnel to a host's door open, and opens it again at the same port when the host comes back."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

from sparkwright.clients import setups
from sparkwright.errors import Failure
from sparkwright.inventory.target import Target
from sparkwright.measure.locations import Url
from sparkwright.remote import connections, tunnel

RETRY_SECONDS = 2


def hold(target: Target, port: int | None, announce: Callable[[tunnel.Api], None]) -> None:
    """Never returns. With no port it takes spark_port, or any if that is taken."""
    with _opened(target, port) as api:
        announce(api)
        _await_loss(api)
    told = None
    while True:
        try:
            with _opened(target, urlsplit(api.base_url).port) as api:
                _say(f"{target.name} answers at {api.base_url} again.")
                told = None
                _await_loss(api)
        except tunnel.PortTaken:
            raise
        except Failure as failure:
            if str(failure) != told:
                _say(told := str(failure))
            time.sleep(RETRY_SECONDS)


def client_setups(base_url: str, key: str, model: str, offered: Sequence[setups.Offer] = ()) -> str:
    """The context length is the server's own, which differs from the inventory's after a rollback."""
    context = Url(base_url, key, model).visit(lambda server: server.probe().context_length())
    if context is None:
        raise Failure("The server does not state its context length. See `sparkwright status`, or use --json.")
    return setups.instructions(base_url, key, model, context, offered)


@contextmanager
def _opened(target: Target, port: int | None) -> Iterator[tunnel.Api]:
    with connections.connected(target) as host, ExitStack() as held:
        try:
            api = held.enter_context(tunnel.opened(host, target.settings.port if port is None else port))
        except tunnel.PortTaken:
            if port is not None:
                raise
            api = held.enter_context(tunnel.opened(host))
        yield api


def _await_loss(api: tunnel.Api) -> None:
    while api.is_open():
        time.sleep(0.5)
    _say("The connection was lost. Trying again until the host is back.")


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
