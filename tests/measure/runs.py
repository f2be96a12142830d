"""Saved runs with made-up samples, for testing the arithmetic and the files."""

import random

from sparkwright.measure.ladder import run_file
from sparkwright.measure.ladder.tasks import TASKS

DIFFICULTY = {"tank": 1, "digits": 6, "paths": 40}


def header(**changes):
    tasks = {name: TASKS[name].digest for name in DIFFICULTY}
    setup = {"model": "made-up", "weights": None, "release": None, "raw": False, "max_tokens": 65536, "tasks": tasks}
    return run_file.Header(name="spark1", started="2026-01-01T00:00:00Z", setup=run_file.Setup(**setup | changes))


def sample(task="tank", effort="low", tokens=100, outcome="passed", text="Answer: 25"):
    return run_file.Sample(
        task=task, effort=effort, outcome=outcome, fault=None, out_of_tokens=False, reasoning_tokens=tokens,
        estimated=False, completion_tokens=tokens + 5, seconds=tokens / 20, reasoning_end=text, answer_end=text,
    )  # fmt: skip


def samples(lengths, pass_rates=None, count=6, seed=0):
    """Thoughts of about the given length for each effort, times the task's difficulty, with a wide spread."""
    chance = random.Random(seed)
    return [
        sample(
            task,
            effort,
            round(length * factor * chance.lognormvariate(0, 0.4)),
            "passed" if chance.random() < (pass_rates or {}).get(effort, 0.8) else "empty",
        )
        for effort, length in lengths.items()
        for task, factor in DIFFICULTY.items()
        for _ in range(count)
    ]


def write(path, taken, **changes):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(each.model_dump_json() + "\n" for each in [header(**changes), *taken]), "utf-8")
    return path
