"""Which release the engine's unit starts: at boot, after a crash, or for an activation."""

from collections.abc import Collection

from host.contract.errors import Problem
from host.contract.state import State

# The unit's pause before a restart grows with each one. It is reset when an engine has served this long.
STEADY_SECONDS = 60
THOROUGH_FROM_RESTART = 3


def release_to_start(state: State, current: str | None, startable: Collection[str]) -> str:
    """Only an activation may start a release that has not passed its gate."""
    if current and state.pending and state.pending.phase == "starting":
        return current
    for good in state.may_start:
        if good in startable:
            return good
    if state.may_start:
        why = f"{state.may_start[0]} is damaged, or blocked on one of the cluster's workers"
    elif state.good and state.good[0] in state.blocked:
        why = f"the box went down while {state.good[0]} was starting"
    elif state.good:
        why = f"{state.good[0]} was rolled back from"
    else:
        why = "none has passed its checks on this host"
    raise Problem(f"No verified release may start by itself: {why}. Run `sparkwright deploy`.")


def keeps_trying(state: State) -> bool:
    """Whether the unit is left to restart without end when an activation has ended with nothing serving."""
    return bool(state.good) and not state.stopped


def repair_is_thorough(restarts: int) -> bool:
    """Whether a failed start has every byte of its runtime read. Otherwise only files written since the install are."""
    return restarts >= THOROUGH_FROM_RESTART


def activation_owns_the_start(state: State) -> bool:
    """Otherwise the start is systemd's own, and the sentinel warms it up."""
    return state.pending is not None and state.pending.phase in ("starting", "verifying")
