"""Why nothing serves, or not the release that should. The answer says "Run ..." when the host needs a person."""

from collections.abc import Collection
from dataclasses import dataclass

from host.contract.errors import Problem
from host.contract.state import State

from .starting import release_to_start

AGAIN = "The engine starts by itself, after a pause of 10 minutes at most; `sparkwright start` tries now."


@dataclass(frozen=True)
class Outage:
    """Readings of a host whose server does not answer."""

    startable: Collection[str]  # the releases whose manifests can be read
    unit_is_trying: bool
    restarts: int = 0  # since the engine last served steadily
    engine_runs: bool = False
    on_worker: bool = False
    damage: str | None = None  # to the current release, of a kind that only a deploy mends
    lack_of_memory: str | None = None
    waits_for: str | None = None  # the server whose start comes first


def why_down(state: State, found: Outage) -> str:
    if pending := state.pending:
        return f"{pending.by} is activating {pending.release}, which is in phase '{pending.phase}'."
    if state.stopped:
        return f"{state.stopped.by} stopped it at {state.stopped.at}. Run `sparkwright start`."
    if found.on_worker:
        return "A cluster's worker is started by its head, whose status has the cause."
    if found.engine_runs and not state.starting:
        return "The engine runs but does not answer. The sentinel restarts it after spark_stall_timeout."
    if found.damage and found.restarts > 1:
        return f"The engine keeps crashing, and {found.damage}. Run `sparkwright deploy`."
    crashed = ""
    if found.restarts and state.crashes:
        crashed = f" It last crashed at {state.crashes[-1].at}: {state.crashes[-1].cause.splitlines()[0]}"
    if found.engine_runs:
        return f"The engine is starting.{crashed}"
    try:
        release_to_start(state, None, found.startable)
    except Problem as problem:
        return str(problem)
    if not found.unit_is_trying:
        return "Its unit was stopped or disabled. Run `sparkwright start`."
    if found.waits_for:
        return f"The engine starts by itself, once the server {found.waits_for} has started.{crashed}"
    if held_back := found.lack_of_memory or state.refusal:
        return f"{AGAIN} It is held back: {held_back}"
    return f"{AGAIN}{crashed}"


def why_fallback(state: State, running: str | None, startable: Collection[str]) -> str | None:
    """None unless an earlier release runs in the place of the last good one."""
    if state.pending or running not in state.good[1:]:
        return None
    wanted = state.good[0]
    if wanted in state.blocked:
        why = "the box went down while that was starting"
    elif wanted not in startable:
        why = "the manifest of that is damaged"
    else:
        why = "that could not start"
    return f"The host has fallen back: {running} runs in place of {wanted}, because {why}. Run `sparkwright deploy`."
