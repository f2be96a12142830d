"""The moves of trials: releases that borrow the host while `sparkwright tune` measures them.

A series of trials is one activation, which stays pending until the last good release, the incumbent, is back. While an
activation is pending, nothing is pruned, verified or offered to a router. A trial gets no verdict and never joins the
good releases, which alone start at boot or after a crash.
"""

from dataclasses import dataclass, replace
from typing import Literal

from host.contract.errors import Failure, Problem
from host.contract.state import Activation, State, Trial

from . import activating
from .activating import BringUp, Check, End, GiveUp, Readings, TurnBack

CONTROLLER_GONE = "The controller that asked for the trials is gone."


@dataclass(frozen=True)
class Announce:
    """Tell the controller how its trial fared."""

    outcome: Literal["passed", "refused", "failed"]
    failure: str = ""
    stop_engine: bool = False  # it has failed, and only holds memory


@dataclass(frozen=True)
class Hold:
    """Leave all as it is, until the controller asks for the next trial, dismisses them, or is gone."""


Move = activating.Move | Announce | Hold


def admit(state: State, wanted: Activation) -> None:
    """Begins a series, or goes on with one whose latest trial has ended."""
    pending = state.pending
    if pending and pending.by == wanted.by and holds(pending, has_controller=True):
        pending.release, pending.phase, pending.trial = wanted.release, "queued", Trial()
        return
    activating.require_idle(state)
    if state.stopped or not state.good or state.good[0] in state.blocked:
        raise Problem("A trial needs a serving release to go back to. Run `sparkwright deploy`.")
    state.activations.append(replace(wanted, trial=Trial()))


def announce(state: State, move: Announce) -> None:
    activation = state.activations[-1]
    activation.phase = "trying"
    activation.trial = replace(activation.trial or Trial(), outcome=move.outcome, failure=move.failure)


def holds(activation: Activation, has_controller: bool) -> bool:
    is_wanted = has_controller and activation.trial is not None and not activation.trial.dismissed
    return is_wanted and activation.phase == "trying" and not activation.reverting


def is_abandoned(state: State, has_controller: bool) -> bool:
    """Whether to break off a trial that is being checked or started. The incumbent's start is needed anyway."""
    return state.is_lent_to_trials and not has_controller and state.activations[-1].release not in state.good[:1]


def first_move(state: State, found: Readings) -> Move:
    activation = state.activations[-1]
    if activation.reverting or (activation.trial and activation.trial.dismissed):
        why = activation.failure
    elif not found.has_controller:
        why = CONTROLLER_GONE
    elif activation.phase == "trying":
        return Hold()
    elif activation.phase != "queued":
        why = f"The supervisor was killed in phase '{activation.phase}'."
    elif activation.release in state.good[:1]:
        return BringUp(activation.release, restart=not found.incumbent_runs, may_repair=False, on_trial=True)
    else:
        return Check(activation.release, may_repair=False)  # a repeat, too, gets a start of its own
    return TurnBack(why, engine_kept=activating.is_engine_kept(activation, found))


def next_move(state: State, found: Readings, done: Move, failure: Failure | None) -> Move | None:
    """None before the activation's end means that `first_move` is to be asked again, with new readings."""
    match done:
        case Check() if failure:
            return Announce("refused", failure.text)
        case Check():
            return BringUp(done.release, restart=True, may_repair=False, on_trial=True)
        case BringUp(on_trial=True) if failure:
            again = activating.next_move(state, found, done, failure)  # a second start, where a deploy would get one
            failed = Announce("failed", failure.text, stop_engine=done.restart)
            return again if isinstance(again, BringUp) else failed
        case BringUp(on_trial=True):
            return Announce("passed")
        case Announce() | Hold():
            return None
        case TurnBack():
            return _way_back(state, found, done)
    move = activating.next_move(state, found, done, failure)
    return replace(move, outcome="tried") if isinstance(move, End) and move.outcome == "reverted" else move


def _way_back(state: State, found: Readings, turn: TurnBack) -> Move:
    for good in state.may_start:
        if good in found.engines:
            return BringUp(good, restart=not (turn.engine_kept and good == state.good[0]))
    return GiveUp(f"{turn.failure}\nGoing back failed. No verified release is left whose manifest can be read.".strip())
