"""Which release the engine's unit starts: at boot, after a crash, or for an activation."""

from collections.abc import Collection

from host.contract.errors import Problem
from host.contract.state import State


def release_to_start(state: State, current: str | None, blocked_on_worker: Collection[str] = ()) -> str:
    """Only an activation may start a release that has not passed its gate."""
    if current and state.pending and state.pending.phase == "starting":
        return current
    for good in state.good:
        if good not in state.blocked and good not in blocked_on_worker:
            return good
    raise Problem("No verified release may start by itself. Run `sparkwright deploy` or `sparkwright rollback`.")
