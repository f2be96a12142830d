from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from host.contract.decisions import activating
from host.contract.decisions.activating import BringUp, Check, End, GiveUp, Readings, Repair, TurnBack
from host.contract.decisions.pruning import releases_to_keep
from host.contract.decisions.recovering import rebuilt, rejected_in
from host.contract.decisions.starting import release_to_start
from host.contract.decisions.watching import Watch, gate_is_due, lost_worker, verification_is_due
from host.contract.errors import Failure, Problem
from host.contract.replies import Summary, WorkerReport
from host.contract.state import Activation, Start, State, Stop, Verdict

ENGINES = {"new": "one", "good": "one", "older": "two"}
FOUND = Readings("good", ENGINES)
BAD, CRASHED, STALLED = Failure("bad"), Failure("bad", "crash"), Failure("slow", "stalled drafts")
KILLED = "The supervisor was killed in phase 'waiting'."
NO_OTHER = "bad\nThere is no other verified release to go back to."


def during(release="new", good=("good", "older"), blocked=(), **activation):
    pending = Activation(release, "ann", "noon", "boot", **activation)
    return State(good=list(good), blocked=list(blocked), activations=[pending])


GOING_BACK = during(reverting=True, failure="bad")
CHECKED, STARTED = Check("new", may_repair=False), BringUp("new", restart=True, may_repair=False)
RETRIED = BringUp("new", restart=True, may_retry=False)


@pytest.mark.parametrize(
    ("state", "found", "move"),
    [
        (during(), FOUND, Check("new")),
        (during(), Readings("good", ENGINES, reusable=True), BringUp("new", restart=False)),
        (during(phase="waiting"), FOUND, TurnBack(KILLED)),
        (during(phase="waiting", reverting=True, failure="bad"), FOUND, TurnBack("bad")),
    ],
)
def test_the_first_move(state, found, move):
    assert activating.first_move(state, found) == move


def test_what_is_refused_at_once():
    assert activating.first_move(during(phase="checking"), FOUND).outcome == "refused"
    assert "manifest of gone is damaged" in activating.first_move(during("gone"), FOUND).failure
    assert "on the head" in activating.first_move(during(), Readings("good", ENGINES, on_worker=True)).failure
    with pytest.raises(Problem, match="ann is activating new"):
        activating.require_idle(during())


@pytest.mark.parametrize(
    ("state", "done", "failure", "move"),
    [
        (during(), Check("new"), None, BringUp("new", restart=True)),
        (during(), BringUp("new", restart=True), STALLED, RETRIED),
        (during(), BringUp("new", restart=False), STALLED, RETRIED),
        (during(), RETRIED, None, End("confirmed", "", "new")),
        (during(), RETRIED, STALLED, Repair(replace(RETRIED, may_repair=False), STALLED)),
        (during(), replace(RETRIED, may_repair=False), STALLED, TurnBack(STALLED.text)),
        (during(), Check("new"), BAD, Repair(CHECKED, BAD)),
        (during(), Repair(CHECKED, BAD), None, CHECKED),
        (during(), Repair(CHECKED, BAD), Failure("bad, and beyond repair"), End("refused", "bad, and beyond repair")),
        (during(), CHECKED, BAD, End("refused", "bad")),
        (during(), BringUp("new", restart=True), None, End("confirmed", "", "new")),
        (during(), BringUp("new", restart=True), BAD, Repair(STARTED, BAD)),
        (during(), Repair(STARTED, BAD), None, STARTED),
        (during(), Repair(STARTED, BAD), BAD, TurnBack("bad")),
        (during("good"), BringUp("good", restart=False), CRASHED, Check("good")),
        (during(), BringUp("new", restart=False), BAD, TurnBack("bad", engine_kept=True)),
        (during("good"), BringUp("good", restart=False), BAD, End("failed", "bad")),
        (GOING_BACK, TurnBack("bad"), None, BringUp("good", restart=True)),
        (GOING_BACK, TurnBack("bad", engine_kept=True), None, BringUp("good", restart=False)),
        (during(blocked=["good"]), TurnBack("bad", engine_kept=True), None, BringUp("older", restart=True)),
        (during("good"), TurnBack("bad"), None, BringUp("older", restart=True)),
        (during(good=[]), TurnBack("bad"), None, GiveUp(NO_OTHER)),
        (during(good=["new"]), TurnBack("bad"), None, GiveUp(NO_OTHER, spared="new")),
        (GOING_BACK, BringUp("good", restart=False), Failure("worse"), BringUp("good", restart=True)),
        (GOING_BACK, BringUp("good", restart=True), None, End("reverted", "bad", "good")),
        (
            GOING_BACK,
            BringUp("good", True, False),
            Failure("worse"),
            GiveUp("bad\nGoing back to good failed too. worse", "good"),
        ),
        (GOING_BACK, GiveUp("bad"), None, End("failed", "bad")),
        (GOING_BACK, End("failed"), None, None),
    ],
)
def test_the_next_move(state, done, failure, move):
    assert activating.next_move(state, replace(FOUND, reusable=True), done, failure) == move


def test_a_fallback_that_cannot_be_read_is_named():
    assert "manifest of gone" in activating.next_move(during(good=["gone"]), FOUND, TurnBack("bad"), None).failure
    assert activating.next_move(during(good=["gone", "older"]), FOUND, TurnBack("bad"), None).release == "older"


def test_every_byte_of_a_runtime_is_read_only_after_a_crash():
    assert [Repair(CHECKED, failure).thorough for failure in (Failure("It crashed while starting."), CRASHED)] == [
        False,
        True,
    ]


def test_a_rollback_needs_another_good_release():
    assert activating.rollback_target(State(good=["b", "a"]), "b") == "a"
    with pytest.raises(Problem, match="no earlier verified release"):
        activating.rollback_target(State(good=["b"]), "b")


def after(history):
    """Each word is a release that is deployed, or "back" for a rollback."""
    state = State()
    for word in history.split():
        leaves = state.good[0] if word == "back" else None
        release = activating.rollback_target(state, leaves) if leaves else word
        state.activations.append(Activation(release, "ann", "noon", "boot", leaves=leaves))
        state.end_activation("confirmed", "", release)
    return state


@pytest.mark.parametrize(
    ("history", "may_start"),
    [
        ("a b", "ba"),
        ("a b back", "a"),
        ("a b a", "a"),
        ("a b c a", "a"),
        ("a b back c", "ca"),
        ("a b back b", "ba"),
        ("a b a back", "b"),
    ],
)
def test_what_was_rolled_back_from_starts_only_when_it_is_asked_for(history, may_start):
    state = after(history)
    assert state.may_start == list(may_start) and rejected_in(state) == state.rejected


def test_a_rollback_is_known_from_its_own_record_or_from_the_reports():
    state = after("a b back")
    del state.activations[:-1]
    assert rejected_in(state) == rebuilt([("a", True), ("b", True), ("a", True)], "ab", "noon").rejected == ["b"]


@pytest.mark.parametrize(
    ("details", "may_start"),
    [({"phase": "draining"}, "a"), ({"phase": "checking"}, "ba"), ({"phase": "draining", "reverting": True}, "ba")],
)
def test_a_rollback_holds_through_a_power_cut_unless_it_had_not_begun_or_had_failed(details, may_start):
    state = during("a", good="ba", **details)
    state.close_earlier_boots("next boot", "noon")
    assert state.may_start == list(may_start)


@pytest.mark.parametrize(
    ("history", "target"),
    [("a b c", "b"), ("a b c back", "a"), ("a b c back b", "a"), ("a b c back c", "b"), ("a b back b c", "b")],
)
def test_each_rollback_in_a_row_goes_further_back(history, target):
    state = after(history)
    assert activating.rollback_target(state, state.good[0]) == target


@pytest.mark.parametrize(
    ("state", "unfit", "chosen"),
    [
        (during(phase="starting"), [], "new"),
        (during(phase="verifying"), [], "good"),
        (during(phase="starting", outcome="interrupted"), [], "good"),
        (State(good=["good", "older"], blocked=["good"]), [], "older"),
        (State(good=["good", "older"]), ["good"], "older"),
    ],
)
def test_what_starts(state, unfit, chosen):
    assert release_to_start(state, "new", ENGINES.keys() - unfit) == chosen


def test_a_release_that_took_the_box_down_does_not_start_until_it_passes_again():
    state = State(good=["good"], starting=Start("good", "first boot"))
    state.close_earlier_boots("first boot", "noon")
    assert release_to_start(state, None, ENGINES) == "good"
    state.close_earlier_boots("second boot", "noon")
    with pytest.raises(Problem, match="No verified release may start"):
        release_to_start(state, "good", ENGINES)
    state.judge("good", Verdict(True, "", "noon", {}))
    assert release_to_start(state, None, ENGINES) == "good"


def test_a_prune_keeps_the_latest_good_releases_and_those_in_use():
    assert releases_to_keep(State(good=list("abc"), placed=list("de")), set("abcde"), ["e", None], keep=2) == set("abe")


def test_a_prune_keeps_what_the_state_does_not_explain():
    assert releases_to_keep(State(good=list("abc")), set("abcd"), [], keep=2) == set("abd")


@pytest.mark.parametrize(
    ("samples", "probes", "kills"),
    [
        ([(10, 200, ("1",))] * 4, False, False),
        ([(10, 200, ("1",))] * 5, True, False),
        ([(10, 200, ("1",))] * 12, True, True),
        ([(10, None, ())] * 11, True, True),
        ([(10, 200, (str(count),)) for count in range(30)], False, False),
        ([(10, 401, ())] * 30, False, False),
        ([(10, 200, ("1",)), (9000, 200, ("1",))], False, False),
    ],
    ids=["quiet", "idle", "hung", "silent", "busy", "locked out", "the host was paused"],
)
def test_when_the_watchdog_acts(samples, probes, kills):
    watch = Watch(timeout=100)
    for sample in samples:
        watch = watch.after_sample(*sample)
    assert (watch.should_probe(), watch.should_kill()) == (probes, kills)


def test_when_a_head_gives_up_on_a_worker():
    joined, stopped = WorkerReport("ours", [], None), WorkerReport(None, [], None)
    assert lost_worker("ours", {"b": joined, "c": joined}, {"b": 0, "c": 0}) is None
    assert lost_worker("ours", {"b": joined, "c": stopped}, {"b": 0, "c": 0}) == "the worker c stopped"
    silent = [lost_worker("ours", {"b": joined}, {"b": 0, "c": seconds}) for seconds in (5, 25)]
    assert silent == [None, "the worker c is silent"]


@pytest.mark.parametrize(
    ("state", "hours_ago", "kernel", "due"),
    [
        (State(good=["good"]), 2, "6.17", False),
        (State(good=["good"]), 23, "6.17", True),
        (State(good=["good"]), 2, "7.0", True),
        (State(good=["good"], stopped=Stop("ann", "noon")), 23, "7.0", False),
        (during(), 23, "7.0", False),
        (State(), 23, "7.0", False),
    ],
)
def test_when_the_timer_verifies(state, hours_ago, kernel, due):
    now = datetime(2026, 12, 1, tzinfo=UTC)
    last = Summary((now - timedelta(hours=hours_ago)).isoformat(), True, [], {"kernel": "6.17", "vllm": "1"}, None)
    assert verification_is_due(state, last, {"kernel": kernel}, now) == due


def test_an_idle_engine_shows_that_it_answers_long_before_a_silence_is_told():
    assert Watch(timeout=7200).interval <= 30 and Watch(timeout=7200, quiet=120).should_probe()


OLD, NEW = {"kernel": "6.17", "libc": "1"}, {"kernel": "6.17", "libc": "2"}


def judged(machine, passed=True, **state):
    return State(good=["good"], verdicts={"good": Verdict(passed, "", "noon", machine)}, **state)


@pytest.mark.parametrize(
    ("state", "readings", "due"),
    [
        (judged(NEW), {}, False),
        (judged(OLD), {}, True),
        (judged({"kernel": "6.17"}), {}, True),
        (judged(NEW), {"is_admitted": False}, True),
        (judged(NEW), {"for_worker": True}, True),
        (judged(NEW, passed=False), {"is_admitted": False, "for_worker": True}, False),
        (judged(OLD, passed=False), {}, True),
        (judged(OLD, stopped=Stop("ann", "noon")), {}, False),
        (judged(OLD, starting=Start("good", "boot")), {}, False),
        (judged(OLD, activations=during().activations), {}, False),
    ],
)
def test_when_the_host_runs_the_gate_by_itself(state, readings, due):
    assert gate_is_due(state, "good", NEW, **{"is_admitted": True, "for_worker": False} | readings) == due


def test_an_update_is_tried_again_by_the_first_engine_that_loads_it():
    state = judged(NEW, loaded={"libc": "1"})
    assert state.why_unverified("good", NEW) is None
    state.begin_start(Start("good", "boot"), {"libc": "2"})
    assert "libc changed from 1 to 2" in state.why_unverified("good", NEW)
    state.judge("good", Verdict(True, "", "noon", NEW))
    state.begin_start(Start("good", "boot"), {"libc": "2"})
    assert state.why_unverified("good", NEW) is None


def test_a_verdict_with_no_record_of_packages_stands():
    state = judged({"kernel": "6.17"})
    state.begin_start(Start("good", "boot"), {"libc": "2"})
    assert state.why_unverified("good", NEW) is None
