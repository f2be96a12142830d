"""When the door is open, and what `cancel` does."""

from dataclasses import replace

import pytest

from host.contract.decisions import activating
from host.contract.decisions.activating import BringUp, End, GiveUp, Readings, TurnBack
from host.contract.decisions.opening import RunningReply, is_stopped, may_answer, stays_open_in_a_drain
from host.contract.state import Activation, State, Stop, Trial, Verdict

SYSTEM, UPDATED = {"kernel": "6.14"}, {"kernel": "6.17"}
STOP = Stop("ann", "noon")
FOUND = Readings("good", {"new": "two", "good": "one", "older": "one"}, incumbent_runs=True)
CANCELLED = "bo cancelled it."


def judged(*verdicts, **fields):
    """`verdicts` are whether the release "good" passed, each with the system."""
    state = State(**{"good": ["good"]} | fields)
    for passed, system in verdicts:
        state.judge("good", Verdict(passed, "", "noon", system))
    return state


def activating_of(release="new", **fields):
    return [Activation(release, "ann", "noon", "boot", **fields)]


@pytest.mark.parametrize(
    ("verdicts", "system", "answers"),
    [
        ([], SYSTEM, False),
        ([(True, SYSTEM)], SYSTEM, True),
        ([(True, SYSTEM)], UPDATED, False),
        ([(True, SYSTEM), (True, UPDATED)], UPDATED, True),
        ([(False, SYSTEM)], SYSTEM, False),
        ([(True, SYSTEM), (False, SYSTEM), (False, SYSTEM)], SYSTEM, True),  # a later `verify` shuts nobody out
        ([(True, SYSTEM), (False, UPDATED), (False, UPDATED)], UPDATED, False),
    ],
)
def test_a_release_answers_before_its_gate_only_if_it_has_passed_on_this_system(verdicts, system, answers):
    assert may_answer(judged(*verdicts), "good", system) == answers


@pytest.mark.parametrize(
    ("fields", "answers"),
    [
        ({"good": ["other"]}, False),
        ({"stopped": STOP}, False),
        ({"stopped": STOP, "activations": activating_of("good")}, True),
        ({"activations": activating_of(reverting=True)}, True),
        ({"activations": activating_of("good", trial=Trial())}, False),
        ({"activations": activating_of(trial=Trial(), reverting=True)}, True),
    ],
)
def test_it_must_be_a_good_release_that_is_neither_stopped_nor_being_measured(fields, answers):
    assert may_answer(judged((True, SYSTEM), **fields), "good", SYSTEM) == answers


def test_people_are_told_of_a_stop_until_a_start_begins():
    states = [State(), State(stopped=STOP), State(stopped=STOP, activations=activating_of())]
    assert list(map(is_stopped, states)) == [False, True, False]


@pytest.mark.parametrize(
    ("ages", "waited", "stays_open"),
    [([], 0, False), ([5, 29], 0, False), ([5, 31], 0, True), ([700], 599, True), ([700], 600, False)],
)
def test_a_drain_shuts_the_door_at_a_quiet_moment_or_at_half_its_limit(ages, waited, stays_open):
    assert stays_open_in_a_drain([RunningReply("ann", age) for age in ages], waited, 1200) == stays_open


def cancelled(phase, release="new", **fields):
    return State(good=["good", "older"], activations=activating_of(release, phase=phase, cancelled_by="bo"), **fields)


@pytest.mark.parametrize(
    ("state", "move"),
    [
        (cancelled("queued"), End("refused", CANCELLED)),
        (cancelled("checking"), End("refused", CANCELLED)),
        (cancelled("draining"), TurnBack(CANCELLED, engine_kept=True)),
        (cancelled("stopping"), TurnBack(CANCELLED)),
        (cancelled("starting"), TurnBack(CANCELLED)),
        (cancelled("starting", stopped=STOP), GiveUp(CANCELLED)),
        (cancelled("draining", release="good"), GiveUp(CANCELLED, spared="good")),
    ],
)
def test_what_a_cancel_does_in_each_phase(state, move):
    assert activating.first_move(state, FOUND) == move


@pytest.mark.parametrize(("incumbent_runs", "restart"), [(True, False), (False, True)])
def test_after_a_cancel_the_last_good_release_restarts_only_if_its_engine_is_gone(incumbent_runs, restart):
    state, found = cancelled("verifying"), replace(FOUND, incumbent_runs=incumbent_runs)
    assert activating.next_move(state, found, activating.first_move(state, found), None) == BringUp("good", restart)


def test_a_rollback_that_was_cancelled_does_not_hold_through_a_power_cut():
    state = cancelled("starting", release="older")
    state.close_earlier_boots("a later boot", "one")
    assert (state.good, state.rejected) == (["good", "older"], [])
