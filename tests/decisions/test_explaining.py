from dataclasses import replace

import pytest

from host.contract.decisions.explaining import Outage, why_down
from host.contract.decisions.recovering import rebuilt
from host.contract.decisions.starting import activation_owns_the_start, keeps_trying
from host.contract.state import Activation, Crash, Start, State, Stop

GOOD = State(good=["good"])
CRASHED = replace(GOOD, crashes=[Crash("noon", "good", "KeyError: 3\nand more")])
STARTING = replace(CRASHED, starting=Start("good", "boot"))


def activating(phase):
    return replace(GOOD, activations=[Activation("new", "ann", "noon", "boot", phase)])


@pytest.mark.parametrize(
    ("state", "readings", "cause", "remedy"),
    [
        (activating("waiting"), {}, "ann is activating new", None),
        (replace(GOOD, stopped=Stop("ann", "noon")), {}, "ann stopped it", "start"),
        (GOOD, {"on_worker": True}, "started by its head", None),
        (GOOD, {"engine_runs": True}, "does not answer", None),
        (STARTING, {"engine_runs": True, "restarts": 1}, "is starting. It last crashed at noon: KeyError: 3", None),
        (STARTING, {"engine_runs": True, "restarts": 1, "damage": "x is cut"}, "is starting", None),
        (STARTING, {"engine_runs": True, "restarts": 2, "damage": "x is cut"}, "x is cut", "deploy"),
        (State(), {}, "none has passed", "deploy"),
        (replace(GOOD, blocked=["good"]), {}, "went down while good was starting", "deploy"),
        (GOOD, {"startable": []}, "good is damaged", "deploy"),
        (GOOD, {"unit_is_trying": False}, "unit was stopped", "start"),
        (GOOD, {"lack_of_memory": "2 GiB is free."}, "held back: 2 GiB is free.", None),
        (replace(GOOD, refusal="nft failed."), {}, "held back: nft failed.", None),
        (CRASHED, {"restarts": 5}, "KeyError: 3", None),
    ],
)
def test_an_outage_has_its_cause_and_a_remedy_if_it_needs_one(state, readings, cause, remedy):
    said = why_down(state, replace(Outage(["good"], unit_is_trying=True), **readings))
    assert cause in said
    assert f"Run `sparkwright {remedy}`" in said if remedy else "Run `" not in said


def test_an_old_crash_is_not_blamed():
    assert "crashed" not in why_down(STARTING, Outage(["good"], True, engine_runs=True))


def test_who_starts_and_warms_up_the_engine():
    assert [keeps_trying(state) for state in (GOOD, State(), replace(GOOD, stopped=Stop("a", "b")))] == [1, 0, 0]
    assert [activation_owns_the_start(each) for each in (GOOD, activating("checking"), activating("starting"))] == [
        0,
        0,
        1,
    ]


def test_a_lost_state_is_rebuilt_from_the_last_gate_of_each_release_on_the_disk():
    gates = [("a", True), ("pruned", True), ("b", True), ("c", True), ("a", True), ("c", False)]
    state = rebuilt(gates, ["a", "b", "c", "d"], "noon")
    assert state.good == ["a", "b"] and state.known_releases == {"a", "b"}
    assert "never pruned: c, d" in state.events[0].text
    assert "lost" in state.why_unverified("a", {"kernel": "6.17"})
    assert rebuilt([], [], "noon") == State()


def test_a_repeated_event_pushes_no_other_out():
    state = State()
    for at, text in enumerate("abbb"):
        state.note(at, text)
    assert [(event.at, event.text) for event in state.events] == [(0, "a"), (3, "b")]
