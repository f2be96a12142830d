"""An activation's moves. It ends with the new release confirmed, or with the last good one back."""

from dataclasses import dataclass, replace

from host.contract.errors import Failure, Problem
from host.contract.state import Activation, Outcome, State

MAY_BE_STOPPING = ("stopping", "waiting", "starting")  # in these phases, an engine that is found is not trusted


@dataclass(frozen=True)
class Readings:
    """Taken once, when the supervisor takes the activation up."""

    current: str | None
    engines: dict[str, str]  # the engine id of each release whose manifest can be read
    on_worker: bool = False
    reusable: bool = False  # whether the running engine could take the candidate up
    incumbent_runs: bool = False  # whether it could take the last good release up
    has_controller: bool = False  # during trials: whether the one that asked for them still holds the lease


@dataclass(frozen=True)
class Check:
    """Look for what is wrong with the candidate, and stop nothing."""

    release: str
    may_repair: bool = True


@dataclass(frozen=True)
class BringUp:
    """Start a release, or have the running engine take it up. Then run its gate, and record the verdict."""

    release: str
    restart: bool
    may_repair: bool = True
    may_retry: bool = True  # some starts come up accepting almost no drafts, and the next one does not
    on_trial: bool = False  # then no verdict is recorded


@dataclass(frozen=True)
class Repair:
    """Check a release's runtime against its wheels, and mend it. With nothing to mend, it fails as `tried` did."""

    tried: Check | BringUp
    failure: Failure

    @property
    def thorough(self) -> bool:
        """Reading every byte takes too long to do for a mistaken setting."""
        return self.failure.kind == "crash"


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


Move = Check | BringUp | Repair | TurnBack | GiveUp | End


def require_idle(state: State) -> None:
    if pending := state.pending:
        raise Problem(f"{pending.by} is activating {pending.release}. Wait for it, or run `sparkwright cancel`.")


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
    if activation.cancelled_by or activation.phase != "queued":
        return _after_a_break(state, found)
    if activation.release not in found.engines:
        return End("refused", f"The manifest of {activation.release} is damaged or gone. Deploy again to restore it.")
    if found.on_worker:
        return End("refused", "This host is not the head of that release's cluster. Activate it on the head.")
    # New budgets or checks, like an OS update, need the gate again but no restart.
    return BringUp(activation.release, restart=False) if found.reusable else Check(activation.release)


def _after_a_break(state: State, found: Readings) -> Move:
    """The supervisor was killed, or was restarted by `cancel`."""
    activation = state.activations[-1]
    why = f"The supervisor was killed in phase '{activation.phase}'."
    if activation.cancelled_by:
        why = f"{activation.cancelled_by} cancelled it."
    if activation.phase in ("queued", "checking"):
        return End("refused", why)
    if activation.cancelled_by and state.stopped:
        return GiveUp(why)
    if activation.cancelled_by and activation.release in state.good[:1]:
        return GiveUp(why, spared=activation.release)
    return TurnBack(activation.failure or why, engine_kept=is_engine_kept(activation, found))


def is_engine_kept(activation: Activation, found: Readings) -> bool:
    """After a break: whether the last good release can go on in the engine that was found."""
    return found.incumbent_runs and activation.phase not in MAY_BE_STOPPING


def next_move(state: State, found: Readings, done: Move, failure: Failure | None) -> Move | None:
    """What follows the move `done`, which went well unless there is a `failure`."""
    activation = state.activations[-1]
    match done:
        case BringUp(may_retry=True) if failure and failure.kind == "stalled drafts":
            return replace(done, restart=True, may_retry=False)
        case Check(may_repair=True) | BringUp(restart=True, may_repair=True) if failure:
            return Repair(replace(done, may_repair=False), failure)
        case Repair():
            return next_move(state, found, done.tried, failure) if failure else done.tried
        case BringUp(restart=False) if failure and failure.kind == "crash" and not activation.reverting:
            return Check(done.release)  # the engine that was to take it up never came to serve
        case Check():
            return End("refused", failure.text) if failure else BringUp(activation.release, restart=True)
        case BringUp() if failure is None:
            return End("reverted" if activation.reverting else "confirmed", activation.failure, done.release)
        case BringUp() if failure:
            return _after_a_failed_release(activation, found, done, failure.text)
        case TurnBack():
            return _way_back(state, found, done)
        case GiveUp():
            return End("failed", done.failure)
    return None


def _after_a_failed_release(activation: Activation, found: Readings, done: BringUp, failure: str) -> Move:
    if activation.reverting and done.restart:
        return GiveUp(f"{activation.failure}\nGoing back to {done.release} failed too. {failure}", done.release)
    if activation.reverting:
        return BringUp(done.release, restart=True)
    if done.release == found.current and not done.restart:
        return End("failed", failure)  # nothing was changed, so there is nothing to undo
    return TurnBack(failure, engine_kept=not done.restart)


def _way_back(state: State, found: Readings, turn: TurnBack) -> Move:
    failed = state.activations[-1].release
    others = [good for good in state.may_start if good != failed]
    fallback = next((good for good in others if good in found.engines), None)
    if fallback is None:
        why = "There is no other verified release to go back to."
        if others:
            why = f"Going back failed too. The manifest of {others[0]} is damaged or gone."
        return GiveUp(f"{turn.failure}\n{why}", spared=failed if failed in state.good else None)
    shares_the_engine = found.reusable and found.engines[fallback] == found.engines.get(failed)
    suits_it = shares_the_engine or (found.incumbent_runs and fallback == state.good[0])
    return BringUp(fallback, restart=not (turn.engine_kept and suits_it))
