"""Seeded histories of deploys and mishaps, with each kind of fault at every step in turn."""

import random
from dataclasses import replace
from itertools import product

import pytest

from host.contract.decisions import activating, alerting, explaining, pruning, starting
from host.contract.state import State
from tests.decisions.world import FAULTS, Release, World

HISTORIES = 20_000
COMMANDS = ["deploy"] * 6 + ["deploy again", "rollback", "rollback", "start", "stop", "reboot"]
MISHAPS = ["crash", "lose_a_module", "rot_a_module", "lose_the_state", "hang_at_each_start", "stall_after_each_start"]
FLAWS = [None] * 6 + ["refused", "crashes", "hangs", "freezes", "mute"]


def draw_commands(chance):
    releases, commands = [], []
    for number in range(chance.randint(3, 7)):
        kind = chance.choice(COMMANDS + MISHAPS)
        if kind == "deploy" or not releases:
            flaw = chance.choice(FLAWS)
            shares_an_engine = flaw in (None, "mute") and chance.random() < 0.5
            releases.append(Release(f"r{number}", "shared" if shares_an_engine else f"e{number}", flaw))
            commands.append(("deploy", releases[-1]))
        else:
            commands.append(("deploy", chance.choice(releases)) if kind == "deploy again" else (kind,))
    return commands


def owed(world):
    """The releases that a user has a right to go back to."""
    return [release for release in world.confirmed[: world.keep] if release not in world.failed_since]


def live(commands, faults, keep, kind=World):
    """Checks the promises after each command, and the way back at the end. Returns the number of steps."""
    world = kind(faults, keep)
    for name, *arguments in commands:
        served = world.serving if world.enabled else None
        activations, world.struck_on_the_way_back = len(world.state.activations), False
        world.rollback_was_cut = False
        repairs_due, steps = world.runtime_is_damaged, world.steps
        getattr(world, name)(*arguments)
        assert world.serving is None or world.serving in world.confirmed, f"serves an unproven release: {world.log}"
        assert set(owed(world)) <= world.disk.keys(), f"pruned too early: {world.log}"
        assert set(owed(world)) <= set(world.state.good), f"forgot a good release: {world.log}"
        tried = [activation.release for activation in world.state.activations[activations:]]
        is_excused = world.struck_on_the_way_back or world.unreadable or world.rollback_was_cut
        if served and tried and tried != [served] and not is_excused:
            assert world.serving, f"did not go back: {world.log}"
        assert world.unexplained <= world.disk.keys(), f"pruned what the state does not explain: {world.log}"
        if name == "deploy" and repairs_due and not arguments[0].flaw and max(world.faults, default=0) <= steps:
            assert world.serving == arguments[0].id, f"did not repair the runtime: {world.log}"
        if not world.serving:
            may_start = set(world.state.good) - set(world.state.blocked) - world.unreadable - world.passed_over
            should_serve = world.enabled and not world.state.stopped and ("lose_the_state",) not in commands
            assert not (may_start and should_serve), f"stays down: {world.log}"
            assert "Run `sparkwright" in world.why_down(), f"names no remedy: {world.log}"
        world.owner.look_later()

    steps, world.faults = world.steps, {}
    world.unreadable.clear()  # as a deploy of their settings does
    if world.confirmed:
        world.start()
        assert world.serving == world.confirmed[0], f"no way back: {world.log}"
    for release in owed(world):
        assert world.activate(release) == "confirmed", f"no way back: {world.log}"
    return steps


def simulate():
    chance, histories = random.Random(13), 0
    while histories < HISTORIES:
        commands, keep = draw_commands(chance), chance.choice([2, 2, 3])
        for step, fault in product(range(1, live(commands, {}, keep) + 1), FAULTS):
            live(commands, {step: fault}, keep)
            live(commands, {step: fault, step + chance.randint(1, 8): chance.choice(list(FAULTS))}, keep)
            histories += 2


def test_no_history_loses_a_good_release_or_the_way_back_to_it():
    simulate()


def keeps_one_too_few(state, on_disk, in_use, keep):
    return {release for release in on_disk if release in in_use or release in state.good[: keep - 1]}


def prunes_the_unknown(state, on_disk, in_use, keep):
    return on_disk.intersection([*in_use, *state.good[:keep]])


def never_repairs(state, found, done, failure, next_move=activating.next_move):
    return next_move(state, found, replace(done, may_repair=False) if hasattr(done, "may_repair") else done, failure)


def strikes_off_whatever_was_being_activated(state, failure):
    activation = state.activations[-1]
    activation.reverting, activation.failure = True, failure
    state.good[1:] = [good for good in state.good[1:] if good != activation.release]


def forgets_rollbacks(state):
    return [good for good in state.good if good not in state.blocked]


def patient_with(reading, is_silent=alerting._is_silent):
    return lambda vitals: is_silent(vitals) and not (vars(vitals) | vars(vitals.status))[reading]


@pytest.mark.parametrize(
    ("place", "name", "bug", "found"),
    [
        (pruning, "releases_to_keep", keeps_one_too_few, "pruned too early"),
        (State, "turn_back", strikes_off_whatever_was_being_activated, "forgot a good release"),
        (starting, "release_to_start", lambda state, current, startable: current, "unproven|without end"),
        (activating, "_way_back", lambda state, found, turn: activating.End("refused"), "unproven|did not go back"),
        (starting, "keeps_trying", lambda state: False, "stays down"),
        (starting, "repair_is_thorough", lambda restarts: False, "stays down|did not go back"),
        (activating, "next_move", never_repairs, "did not repair|no way back"),
        (pruning, "releases_to_keep", prunes_the_unknown, "does not explain"),
        (State, "may_start", property(forgets_rollbacks), "was rolled back from"),
        (State, "_was_rolling_back", lambda state, activation: False, "was rolled back from|fallback is not told"),
        (explaining, "why_fallback", lambda state, running, startable: None, "fallback is not told"),
        (alerting, "_fallback", lambda vitals: None, "fallback is not told"),
        (alerting, "_is_silent", lambda vitals: False, "silence is not told"),
        (alerting, "_is_silent", patient_with("starting"), "silence is not told"),
        (alerting, "_is_silent", patient_with("activating"), "silence is not told"),
        (alerting, "_is_silent", patient_with("healthy"), "silence is not told"),
    ],
)
def test_it_finds_a_bug_that_is_put_in(monkeypatch, place, name, bug, found):
    monkeypatch.setattr(place, name, bug)
    with pytest.raises(AssertionError, match=found):
        simulate()
