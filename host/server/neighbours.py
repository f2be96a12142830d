"""What one server knows of the others on its box: their releases, whose turn it is to start, and the memory left."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from host.contract import paths
from host.contract.decisions import sharing
from host.contract.decisions.sharing import Starter
from host.contract.decisions.starting import release_to_start
from host.contract.errors import Problem
from host.contract.memory import Demand
from host.contract.servers import Server
from host.contract.wording import Say
from host.records import releases, servers, state
from host.records.locking import locked
from host.records.releases import Release
from host.system import machine, systemd

from . import door, engine

POLL_SECONDS = 1


def refusal(server: Server, demand: Demand) -> str | None:
    """Why this server could not have that demand beside the others, once its present engine has stopped."""
    total, available = machine.total_and_available()
    returning = sum(served.memory.need(total) for each in servers.on_this_box() if (served := engine.serving(each)))
    demands = {each.server: each.memory for each in _of_the_others(server)} | {server: demand}
    front = door.settings()
    return sharing.refusal(demands, total, min(total, available + returning), front.memory_bytes if front else 0)


@contextmanager
def turn_to_start(chosen: Release, say: Say) -> Iterator[None]:
    """Waits for it. No other server can take the turn until the block has ended, and recorded the start."""
    began, told = time.monotonic(), None
    while True:
        with locked(paths.STARTS):
            if (ahead := whom_to_wait_for(chosen, time.monotonic() - began)) is None:
                yield
                return
        if ahead != told:
            say(f"Waiting for the server {ahead.name} to start")
            told = ahead
        time.sleep(POLL_SECONDS)


def whom_to_wait_for(chosen: Release, waited: float = 0) -> Server | None:
    total, others = machine.total_and_available()[0], []
    for other in _of_the_others(chosen.server):
        # Its unit is asked first, since a start that is queued may become one that runs between the two readings.
        is_queued = systemd.is_queued(other.server.unit)
        if engine.running(other.server) and state.load(other.server).starting:
            others.append(Starter(other.server, other.memory.need(total), "starting"))
        elif is_queued:
            others.append(Starter(other.server, other.memory.need(total), "queued"))
    return sharing.whom_to_wait_for(Starter(chosen.server, chosen.memory.need(total)), others, waited)


def _of_the_others(server: Server) -> list[Release]:
    return [found for other in servers.on_this_box() if other != server and (found := _serving_or_next(other))]


def _serving_or_next(server: Server) -> Release | None:
    if served := engine.serving(server):
        return served
    server_state, readable = state.load(server), {each.id: each for each in releases.all_readable(server)}
    if server_state.pending or not server_state.stopped:
        with suppress(Problem):
            return readable.get(release_to_start(server_state, releases.current_id(server), readable))
    return None
