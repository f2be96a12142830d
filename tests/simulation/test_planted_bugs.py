"""Each promise can be broken: a bug that is put in is found, in a story that it affects."""

from contextlib import nullcontext
from dataclasses import replace
from random import Random

import pytest

from host.box import pruning, sentinel
from host.box.memory_floor import MemoryFloor
from host.contract.decisions import activating, alerting, trying
from host.contract.decisions.activating import BringUp, End, TurnBack
from host.contract.servers import MAIN
from host.contract.state import State
from host.records import state as state_file
from host.server import door, draining, engine, gate, neighbours, start
from host.supervisor import activation, crashes, moves, status

from . import faults
from .exploring import explore, tell
from .stories import STORIES


def nothing(*_):
    pass


def keeps_one_too_few(state, on_disk, in_use, keep):
    return {release for release in on_disk if release in in_use or release in state.good[: keep - 1]}


def prunes_the_unknown(state, on_disk, in_use, keep):
    return on_disk.intersection([*in_use, *state.good[:keep]])


def keeps_no_checkpoint(kept, unused=pruning._unused_checkpoints):
    return unused(set())


def opens_to_any_good_release(state, release, machine):
    return release in state.good


def never_repairs(state, found, done, failure, next_move=activating.next_move):
    return next_move(state, found, replace(done, may_repair=False) if hasattr(done, "may_repair") else done, failure)


def strikes_off_whatever_was_being_activated(state, failure):
    latest = state.activations[-1]
    latest.reverting, latest.failure = True, failure
    state.good[1:] = [good for good in state.good[1:] if good != latest.release]


def forgets_rollbacks(state):
    return [good for good in state.good if good not in state.blocked]


def patient_with(reading, is_silent=alerting._is_silent):
    return lambda vitals: is_silent(vitals) and not (vars(vitals) | vars(vitals.status))[reading]


def keeps_the_trial(state, found, done, failure, next_move=trying.next_move):
    move = next_move(state, found, done, failure)
    return End("tried", "", found.current) if isinstance(done, TurnBack) else move


def judges_trials(state, found, done, failure, next_move=trying.next_move):
    if isinstance(done, BringUp) and done.on_trial:
        state_file.judge(MAIN, done.release, True, "")
    return next_move(state, found, done, failure)


def waits_for_ever(state, found, first_move=trying.first_move):
    return first_move(state, replace(found, has_controller=True))


def offers_what_it_takes_up(release, take_up=engine.take_up):
    take_up(release)
    engine.offer(release)


def stops_the_main_one_too(server, stop=engine.stop):
    stop(server)
    stop(MAIN)


def shuts_the_main_one_too(server, shut=door.shut):
    shut(server)
    shut(MAIN)


def sees_only_the_main_ones_needs(server, all_readable=pruning.releases.all_readable):
    return [replace(each, runtime=each.runtime if server.is_main else "") for each in all_readable(server)]


# By the story and the fault that it takes to show them: where each bug goes, and the promise that it breaks.
BUGS = {
    ("a first deploy", None): [
        (gate, "run", nothing, "unproven"),
        (door, "open_to", nothing, "the door stays shut"),
    ],
    ("an upgrade", None): [
        (pruning, "releases_to_keep", keeps_one_too_few, "pruned too early"),
        (pruning, "_unused_checkpoints", keeps_no_checkpoint, "a checkpoint in use"),
        (start, "await_memory", nothing, "memory that is not free"),
        (door, "may_answer", lambda *_: True, "open to an unproven release"),
        (draining, "_await_replies", nothing, "cuts a reply"),
    ],
    ("an upgrade", faults.cancel): [
        (activation, "cancel", nothing, "goes on after `cancel`"),
        (activating, "_way_back", lambda *_: End("refused"), "did not go back"),
    ],
    ("an upgrade that fails its gate", None): [(activating, "_way_back", lambda *_: End("refused"), "unproven")],
    ("an upgrade that freezes the box", None): [(start, "release_to_start", lambda _, now, __: now, "unproven")],
    ("an upgrade that compiles for long", None): [
        (alerting, "_is_silent", nothing, "silence is not told"),
        (alerting, "_is_silent", patient_with("starting"), "silence is not told"),
        (alerting, "_is_silent", patient_with("activating"), "silence is not told"),
    ],
    ("a new budget", None): [(engine, "take_up", offers_what_it_takes_up, "open to an unproven release")],
    ("a rollback", None): [(door, "may_answer", nothing, "people wait for the gate of a proven release")],
    ("a rollback", faults.kill): [(State, "turn_back", strikes_off_whatever_was_being_activated, "forgot a good")],
    ("a rollback", faults.power_cut): [(State, "_was_rolling_back", nothing, "rolled back from")],
    ("a reboot after a rollback", faults.power_cut): [
        (State, "may_start", property(forgets_rollbacks), "rolled back from"),
    ],
    ("a stop", None): [(door, "is_stopped", nothing, "does not say so")],
    ("a reboot when stopped", None): [(door, "follow_stops", nothing, "does not say so")],
    ("a crash", faults.power_cut): [
        (status, "why_fallback", nothing, "fallback is not told"),
        (alerting, "_fallback", nothing, "fallback is not told"),
    ],
    ("a boot on a changed system", None): [(door, "may_answer", opens_to_any_good_release, "unproven")],
    ("a deploy with the state lost", None): [(pruning, "releases_to_keep", prunes_the_unknown, "does not explain")],
    ("a deploy on a damaged runtime", None): [(activating, "next_move", never_repairs, "did not repair")],
    ("a crash on a rotten runtime", None): [(crashes, "repair_is_thorough", nothing, "stays down")],
    ("a deploy while starts crash", None): [(moves, "keeps_trying", nothing, "did not go back")],
    ("starts that stall", None): [(alerting, "_is_silent", patient_with("healthy"), "silence is not told")],
    ("a flushed firewall", None): [(sentinel, "mend_firewall", nothing, "ports stay open")],
    ("a lack of memory", None): [(MemoryFloor, "enforce", nothing, "freezes")],
    ("a trial", None): [(door, "may_answer", opens_to_any_good_release, "open in a trial")],
    ("a trial", faults.lost_controller): [
        (trying, "next_move", keeps_the_trial, "unproven"),
        (trying, "next_move", judges_trials, "judged a trial"),
        (trying, "first_move", waits_for_ever, "never ends"),
    ],
    ("a second server", None): [
        (engine, "stop", stops_the_main_one_too, "stopped another server"),
        (door, "shut", shuts_the_main_one_too, "shut another server"),
        (pruning.releases, "all_readable", sees_only_the_main_ones_needs, "in use"),
    ],
    ("a power cut under two servers", None): [(neighbours, "turn_to_start", lambda *_: nullcontext(), "while another")],
}


@pytest.mark.parametrize(
    ("story", "fault", "place", "name", "bug", "found"),
    [pytest.param(*key, *row, id=f"{row[1]} in {key[0]}") for key, rows in BUGS.items() for row in rows],
)
def test_it_finds_a_bug_that_is_put_in(box, monkeypatch, story, fault, place, name, bug, found):
    monkeypatch.setattr(place, name, bug)
    *earlier, last = STORIES[story]
    with pytest.raises(AssertionError) as broken:
        tell(box, earlier)
        explore(box, last, Random(0), most=None if fault else 0, only=fault)
    assert found in str(broken.value)
