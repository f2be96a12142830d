"""Histories of commands and mishaps, with faults at their effects. No history may break a promise."""

from random import Random

import pytest

from host.contract.servers import MAIN

from . import commands, faults, mishaps
from .exploring import explore, tell
from .model.stock import Recipe
from .stories import SIDE, STORIES

SLOW, FAULTS = pytest.mark.slow, [pytest.mark.slow, pytest.mark.faults]
FLAWS = [None] * 7 + ["refused", "crashes", "hangs", "freezes", "mute"]
ON_A_SERVER = [commands.rollback, commands.rollback, commands.start, commands.stop, commands.verify, mishaps.crash]
ON_THE_BOX = [
    commands.reboot,
    mishaps.cut_the_power,
    mishaps.lose_a_module,
    mishaps.rot_a_module,
    mishaps.lose_the_state,
    mishaps.update_the_system,
    mishaps.update_and_reboot,
    mishaps.begin_a_long_reply,
    mishaps.run_out_of_memory,
    mishaps.hang_at_each_start,
    mishaps.stall_after_each_start,
]


@pytest.mark.parametrize("most", [3, pytest.param(8, marks=SLOW), pytest.param(None, marks=FAULTS)])
@pytest.mark.parametrize("story", STORIES)
def test_a_story(box, story, most):
    *earlier, last = STORIES[story]
    tell(box, earlier)
    explore(box, last, Random(f"{story} {most}"), most)


@pytest.mark.parametrize(
    ("story", "fault"),
    [
        ("an upgrade", faults.cancel),
        ("an upgrade", faults.kill),
        ("a new budget that fails its gate", faults.cancel),
        ("a rollback", faults.power_cut),
        ("a start", faults.cancel),
        ("a start", faults.failure),
        ("a start", faults.power_cut),
        ("a boot on a changed system with the state lost", faults.failure),
    ],
)
def test_one_fault_at_every_effect(box, story, fault):
    *earlier, last = STORIES[story]
    tell(box, earlier)
    explore(box, last, Random(0), only=fault)


def seeds(first, last, marks=()):
    return [pytest.param(seed, marks=marks) for seed in range(first, last)]


@pytest.mark.parametrize("seed", [*seeds(0, 2), *seeds(2, 8, SLOW), *seeds(8, 40, FAULTS)])
def test_a_history_drawn_by_chance(box, seed):
    """Each step goes on from one of the ways in which the last could end, so faults add up."""
    chance, recipes = Random(seed), []
    for _ in range(8):
        box.restore(chance.choice(explore(box, draw_a_step(chance, recipes), chance, most=3)))


def draw_a_step(chance, recipes):
    kind = chance.choice(["deploy"] * 4 + ["deploy again", "tune"] + ["on a server", "on the box"] * 3)
    server = chance.choice([MAIN, MAIN, MAIN, SIDE]) if recipes else MAIN
    if kind == "deploy" or not recipes:
        flaw = chance.choice(FLAWS) if recipes else None
        shares = f"shared by {server.name}" if flaw in (None, "mute") and chance.random() < 0.5 else None
        recipes.append(Recipe(f"r{len(recipes)}", flaw, shares, server))
        return commands.deploy, recipes[-1]
    if kind == "deploy again":
        return commands.deploy, chance.choice(recipes)
    if kind == "tune":
        new = Recipe(f"t{chance.random():.3}", chance.choice([*FLAWS, "dies under load"]))
        return commands.tune, new, chance.choice([recipe for recipe in recipes if recipe.server == MAIN])
    if kind == "on a server":
        return chance.choice(ON_A_SERVER), chance.choice(recipes).server
    return (chance.choice(ON_THE_BOX),)
