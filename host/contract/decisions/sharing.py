"""How the servers of a box share its one pool of memory: whether they fit, who starts first, and who is killed."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from host.contract.memory import Demand, gib
from host.contract.servers import Server

Demands = Mapping[Server, Demand]

LONGEST_WAIT_FOR_A_SMALLER = 600  # seconds. A small server that hangs in its start must not keep a large one down
MAIN_IS_SPARED_SECONDS = 5  # in which the memory of the further servers can come back


@dataclass(frozen=True)
class Starter:
    server: Server
    need: int
    stage: Literal["queued", "starting"] = "queued"  # a start lasts until its warm-up has ended

    @property
    def rank(self) -> tuple[int, bool, str]:
        return -self.need, not self.server.is_main, self.server.name


def whom_to_wait_for(starter: Starter, others: Iterable[Starter], waited: float) -> Server | None:
    """One at a time, since an engine counts a neighbour's growth as its own. The largest goes first."""
    for other in sorted(others, key=lambda other: other.rank):
        if other.rank < starter.rank or (other.stage == "starting" and waited < LONGEST_WAIT_FOR_A_SMALLER):
            return other.server
    return None


def to_kill(floors: Mapping[Server, int], available: int, seconds_since_further_were_killed: float) -> list[Server]:
    """`floors` has the engines that still live. The further ones go first, but the box must never freeze."""
    below = [server for server, floor in floors.items() if available < floor]
    further = [server for server in floors if not server.is_main] if below else []
    main_is_spared = bool(further) or seconds_since_further_were_killed < MAIN_IS_SPARED_SECONDS
    main = [server for server in below if server.is_main and (not main_is_spared or available < floors[server] / 2)]
    return further + main


def order_of_activation(wanted: Mapping[Server, float], held: Mapping[Server, float]) -> list[Server]:
    """By their memory fractions: those that shrink make room, and then the largest goes first."""
    return sorted(wanted, key=lambda server: (wanted[server] >= held.get(server, 0), -wanted[server]))


def refusal(demands: Demands, total: int, available: int, door_bytes: int = 0) -> str | None:
    """Why these servers do not fit and values that would, or None."""
    if len(demands) == 1:
        return next(iter(demands.values())).refusal(total, available)
    if needed(demands, total) + door_bytes > available:
        return _overcommitted(demands, total, available, door_bytes)
    for server, demand in demands.items():
        others = sum(other.need(total) for other in demands.values()) - demand.need(total)
        if why := demand.refusal(total, available - others - door_bytes):
            return f"For the server {server.name}: {why}"
    return None


def needed(demands: Demands, total: int) -> int:
    """Any one of them may have to load again while the others serve."""
    reserves = [each.spare for each in demands.values()]
    peaks = [each.loading_bytes + each.rules.floor - each.need(total) for each in demands.values()]
    return sum(each.need(total) for each in demands.values()) + max(reserves + peaks)


def _overcommitted(demands: Demands, total: int, available: int, door_bytes: int) -> str:
    needs = {server.name: demand.need(total) for server, demand in demands.items()}
    headroom = needed(demands, total) - sum(needs.values())
    parts = [f"{name} {gib(need)}" for name, need in needs.items()]
    parts += [f"the door {gib(door_bytes)}"] if door_bytes else []
    remedy = "No values of spark_memory_fraction fit. Take one out of spark_also_serve, or free some memory."
    if smaller := _shrunk(demands, total, available - door_bytes):
        changed = (server for server in demands if smaller[server] != demands[server])
        values = ", and ".join(f"to {smaller[server].fraction:.2f} {_where_it_is_set(server)}" for server in changed)
        remedy = f"They fit if you set spark_memory_fraction {values}."
    return (
        f"The servers do not fit together. They need {', '.join(parts)}, and must leave {gib(headroom)} for the system "
        f"and for loading, but {gib(available)} of {gib(total)} is available. {remedy}"
    )


def _shrunk(demands: Demands, total: int, available: int) -> Demands | None:
    """Takes a hundredth at a time from the server that has the most to spare."""
    smaller = dict(demands)
    while needed(smaller, total) > available:
        server = max(smaller, key=lambda server: smaller[server].fraction * total - smaller[server].least_pool)
        fraction = (math.ceil(round(smaller[server].fraction * 100, 6)) - 1) / 100
        if fraction * total < smaller[server].least_pool:
            return None
        smaller[server] = replace(smaller[server], fraction=fraction)
    return smaller


def _where_it_is_set(server: Server) -> str:
    if server.is_main:
        return "in the inventory"
    return f"in recipes/{server.name}.yml (if that is new, with `builds_on: {server.name}`)"
