"""Tells the routers whether they may send a server requests."""

import time

from host.contract.calls import ROUTERS_NOTICE_SECONDS
from host.contract.servers import Server
from host.records import keys


def admit(server: Server) -> None:
    """Returns once the routers know, since the next host of a rolling upgrade is about to withdraw."""
    if not server.ready.exists():
        server.ready.touch()
        _let_routers_notice()


def withdraw(server: Server) -> None:
    if server.ready.exists():
        server.ready.unlink(missing_ok=True)
        _let_routers_notice()


def _let_routers_notice() -> None:
    if keys.router_ids():
        time.sleep(ROUTERS_NOTICE_SECONDS)
