"""The rules of a trial, as tables."""

from dataclasses import replace

import pytest

from host.contract.decisions import trying
from host.contract.decisions.activating import BringUp, Check, End, GiveUp, Readings, Repair, TurnBack
from host.contract.decisions.pruning import releases_to_keep
from host.contract.decisions.starting import release_to_start
from host.contract.decisions.trying import CONTROLLER_GONE, Announce, Hold
from host.contract.errors import Problem
from host.contract.state import ON_TRIAL, Activation, Start, State, Stop, Trial, Verdict
from tests.decisions.test_tables import BAD, ENGINES, during

FOUND = Readings("good", ENGINES, has_controller=True)
UNTOUCHED, ALONE = replace(FOUND, incumbent_runs=True), replace(FOUND, has_controller=False)
TRIED = BringUp("new", restart=True, may_repair=False, on_trial=True)


def lent(release="new", dismissed=False, **details):
    return during(release, trial=Trial(dismissed=dismissed), **details)


def asked_by(name):
    return Activation("next", name, "noon", "boot")


@pytest.mark.parametrize(
    ("state", "found", "move"),
    [
        (lent(), FOUND, Check("new", may_repair=False)),
        (lent(), replace(FOUND, reusable=True), Check("new", may_repair=False)),
        (lent("good"), UNTOUCHED, replace(TRIED, release="good", restart=False)),
        (lent("good"), FOUND, replace(TRIED, release="good")),
        (lent(phase="trying"), FOUND, Hold()),
        (lent(phase="trying"), ALONE, TurnBack(CONTROLLER_GONE)),
        (lent(), ALONE, TurnBack(CONTROLLER_GONE)),
        (lent(phase="trying", dismissed=True), FOUND, TurnBack("")),
        (lent(phase="checking", dismissed=True), UNTOUCHED, TurnBack("", engine_kept=True)),
        (lent(phase="draining", dismissed=True), UNTOUCHED, TurnBack("", engine_kept=True)),
        (lent(phase="stopping", dismissed=True), UNTOUCHED, TurnBack("")),
        (lent(phase="starting"), FOUND, TurnBack("The supervisor was killed in phase 'starting'.")),
        (lent(phase="trying", reverting=True, failure="why"), FOUND, TurnBack("why")),
    ],
)
def test_the_first_move(state, found, move):
    assert trying.first_move(state, found) == move


@pytest.mark.parametrize(
    ("state", "done", "failure", "move"),
    [
        (lent(), Check("new"), None, TRIED),
        (lent(), Check("new"), BAD, Announce("refused", "bad")),
        (lent(), TRIED, None, Announce("passed")),
        (lent(), TRIED, BAD, Announce("failed", "bad", stop_engine=True)),
        (lent("good"), replace(TRIED, restart=False), BAD, Announce("failed", "bad")),
        (lent(), Announce("passed"), None, None),
        (lent(), Hold(), None, None),
        (lent(), TurnBack(""), None, BringUp("good", restart=True)),
        (lent("good"), TurnBack("", engine_kept=True), None, BringUp("good", restart=False)),
        (lent(blocked=["good"]), TurnBack("", engine_kept=True), None, BringUp("older", restart=True)),
        (lent(reverting=True), BringUp("good", restart=True), None, End("tried", "", "good")),
        (lent(reverting=True), BringUp("good", restart=True), BAD, Repair(BringUp("good", True, False), BAD)),
    ],
)
def test_the_next_move(state, done, failure, move):
    assert trying.next_move(state, FOUND, done, failure) == move


def test_with_no_way_back_it_gives_up():
    assert isinstance(trying.next_move(lent(good=["gone"]), FOUND, TurnBack(""), None), GiveUp)


def test_a_series_is_one_activation_and_only_its_own_controller_goes_on_with_it():
    state = lent(phase="trying")
    with pytest.raises(Problem, match="ann is activating new"):
        trying.admit(state, asked_by("bob"))
    trying.admit(state, asked_by("ann"))
    assert state.activations == [replace(asked_by("ann"), trial=Trial())]
    with pytest.raises(Problem, match="ann is activating next"):
        trying.admit(state, asked_by("ann"))


@pytest.mark.parametrize(
    "state", [State(), State(good=["good"], blocked=["good"]), State(good=["good"], stopped=Stop("ann", "noon"))]
)
def test_a_trial_needs_a_release_to_go_back_to(state):
    with pytest.raises(Problem, match="needs a serving release"):
        trying.admit(state, asked_by("ann"))


def test_only_a_candidate_is_broken_off_when_the_controller_is_gone():
    assert [trying.is_abandoned(state, False) for state in (lent(), lent("good"), during())] == [True, False, False]
    assert not trying.is_abandoned(lent(), True)


def test_a_trial_is_never_verified_never_starts_by_itself_and_is_pruned():
    state = lent("older", phase="trying")
    state.verdicts = dict.fromkeys(state.good, Verdict(True, "", "noon", {"kernel": "6"}))
    assert [state.why_unverified(release, {}) for release in ("older", "good")] == [ON_TRIAL, None]
    assert release_to_start(lent(phase="trying"), "new", ENGINES) == "good"
    assert releases_to_keep(lent(outcome="tried"), set(ENGINES), ["good"], keep=2) == {"good", "older"}


@pytest.mark.parametrize(("starting", "blocked"), [("new", ["new"]), ("good", [])])
def test_a_power_cut_during_trials_is_not_blamed_on_the_incumbent(starting, blocked):
    state = lent(starting, phase="starting")
    state.starting = Start(starting, "boot")
    state.close_earlier_boots("next boot", "noon")
    assert (state.blocked, state.pending) == (blocked, None)
