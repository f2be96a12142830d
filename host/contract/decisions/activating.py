"""An activation's moves. It ends with the new release confirmed, or with the last good one back."""

from dataclasses import dataclass

from host.contract.errors import Problem
from host.contract.state import Outcome, State


@dataclass(frozen=True)
class Readings:
    """Taken once, when the supervisor takes the activation up."""

    current: str | None
    engines: dict[str, str]  # the engine id of each release whose manifest can be read
    on_worker: bool = False
    reusable: bool = False  # whether the running engine could take the candidate up


@dataclass(frozen=True)
class Check:
    """Look for what is wrong with the candidate, and stop nothing."""


@dataclass(frozen=True)
class BringUp:
    """Start a release, or have the running engine take it up. Then run its gate, and record the verdict."""

    release: str
    restart: bool


@dataclass(frozen=True)
class TurnBack:
    failure: str
    engine_kept: bool = False


@dataclass(frozen=True)
class GiveUp:
    failure: str
    spared: str | None = None  # its engine keeps running if it is healthy, as that is no worse than what we found


@dataclass(frozen=True)
class End:
    outcome: Outcome
    failure: str = ""
    serving: str | None = None  # becomes the last good release, and starts at boot


Move = Check | BringUp | TurnBack | GiveUp | End


def require_idle(state: State) -> None:
    if pending := state.pending:
        raise Problem(f"{pending.by} is activating {pending.release}. Wait for it: `sparkwright status`.")


def rollback_target(state: State, current: str | None) -> str:
    """Each rollback in a row goes further back, and never to a release that one of them has left."""
    left = {current}
    for activation in reversed([each for each in state.activations if each.outcome == "confirmed"]):
        if activation.leaves:
            left.add(activation.leaves)
        elif activation.release not in left:
            break
    for good in state.good:
        if good not in left:
            return good
    raise Problem("There is no earlier verified release on this host to go back to. `sparkwright status` lists them.")


def first_move(state: State, found: Readings) -> Move:
    activation = state.activations[-1]
    if activation.phase == "checking":
        return End("refused", "The supervisor was killed while it checked the release.")
    if activation.phase != "queued":
        return TurnBack(activation.failure or f"The supervisor was killed in phase '{activation.phase}'.")
    if found.on_worker:
        return End("refused", "This host is the worker of that release's cluster. Activate it on the head.")
    # New budgets or checks, like an OS update, need the gate again but no restart.
    return BringUp(activation.release, restart=False) if found.reusable else Check()


def next_move(state: State, found: Readings, done: Move, failure: str | None) -> Move | None:
    """What follows the move `done`, which went well unless there is a `failure`."""
    activation = state.activations[-1]
    match done:
        case Check():
            return End("refused", failure) if failure else BringUp(activation.release, restart=True)
        case BringUp() if failure is None:
            return End("reverted" if activation.reverting else "confirmed", activation.failure, done.release)
        case BringUp() if activation.reverting and done.restart:
            return GiveUp(f"{activation.failure}\nGoing back to {done.release} failed too. {failure}", done.release)
        case BringUp() if activation.reverting:
            return BringUp(done.release, restart=True)
        case BringUp() if done.release == found.current and not done.restart:
            return End("failed", str(failure))  # nothing was changed, so there is nothing to undo
        case BringUp():
            return TurnBack(str(failure), engine_kept=not done.restart)
        case TurnBack():
            return _way_back(state, found, done)
        case GiveUp():
            return End("failed", done.failure)
    return None


def _way_back(state: State, found: Readings, turn: TurnBack) -> Move:
    failed = state.activations[-1].release
    fallback = next((good for good in state.good if good != failed and good not in state.blocked), None)
    if fallback is None:
        spared = failed if failed in state.good else None
        return GiveUp(f"{turn.failure}\nThere is no other verified release to go back to.", spared)
    if fallback not in found.engines:
        return GiveUp(f"{turn.failure}\nGoing back failed too. The manifest of {fallback} is damaged or gone.")
    return BringUp(fallback, restart=not (turn.engine_kept and found.engines[fallback] == found.engines[failed]))
