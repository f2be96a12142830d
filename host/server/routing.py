"""Tells the routers whether they may send this host requests."""

import re
import time

from host.contract import paths
from host.contract.calls import ROUTERS_NOTICE_SECONDS
from host.records import keys
from host.records.releases import Release

from . import engine

DRAIN_SECONDS = 1200
AT_WORK = re.compile(r"^vllm:num_requests_(?:running|waiting)\b.* ([\d.]+)$", re.MULTILINE)


def admit() -> None:
    """Returns once the routers know, since the next host of a rolling upgrade is about to withdraw."""
    if not paths.READY.exists():
        paths.READY.touch()
        _let_routers_notice()


def withdraw() -> None:
    if paths.READY.exists():
        paths.READY.unlink(missing_ok=True)
        _let_routers_notice()


def await_idle(served: Release) -> None:
    """Behind a router nothing new arrives, so even a long thought can end. vLLM's own drain would cut it."""
    deadline = time.monotonic() + DRAIN_SECONDS
    while keys.router_ids() and time.monotonic() < deadline:
        if not any(map(float, AT_WORK.findall(engine.request(served, "/metrics", timeout=10)[1]))):
            return
        time.sleep(0.5)


def _let_routers_notice() -> None:
    if keys.router_ids():
        time.sleep(ROUTERS_NOTICE_SECONDS)
