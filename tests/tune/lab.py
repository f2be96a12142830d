"""A box whose speeds are known, measured with seeded noise."""

import random
from dataclasses import dataclass, field, replace
from itertools import count
from math import prod

from sparkwright.tune import search
from sparkwright.tune.search import Round

KNOBS = {"drafter": ["a", "b"], "streams": ["c"], "depth": ["d", "e"], "batch": ["f"]}
NOISES = {
    "5% a round": {"round_noise": 0.05},
    "5% a round and 2% a start": {"round_noise": 0.05, "start_noise": 0.02},
    "5% a start and 1% a round": {"round_noise": 0.01, "start_noise": 0.05},
}
TEXTS = [1, 1, 0.7, 1.3, 0.9, 1.1]  # some rounds' requests are faster than others', under any settings


def a_round(rate=100.0, failed=0, empty=0, wrong=0):
    figures = {"total_tokens_per_second": rate, "decode_tokens_per_second": rate / 4, "ttft_seconds": 0.2}
    figures |= {"draft_acceptance": None, "requests": 8, "failed": failed, "error": "HTTP 500", "empty": empty}
    return Round(figures, asked=8, wrong=wrong)


@dataclass
class Lab:
    gains: dict = field(default_factory=dict)  # by candidate; they multiply
    flaws: dict = field(default_factory=dict)  # by candidate, or by candidate and role: arguments of `a_round`
    round_noise: float = 0
    start_noise: float = 0
    seed: int = 0

    def __post_init__(self):
        self.chance, self.steps = random.Random(self.seed), []

    def search(self, knobs=KNOBS, run=None):
        return search.search(knobs, lambda name, base: base | {name: True}, run or self.run)

    def run(self, step):
        self.steps.append(step)
        rate = 100 * prod(self.gains.get(name, 1) for name in step.changes) * self.chance.gauss(1, self.start_noise)
        flaws = self.flaws.get((step.name, step.role), self.flaws.get(step.name, {}))
        rounds = (a_round(rate * TEXTS[n] * self.chance.gauss(1, self.round_noise), **flaws) for n in count())
        return replace(search.judge(step, rounds), release=str(step.changes), seconds=360)


def share_won(gains, noise, seeds):
    """By any candidate if none is better, and otherwise by the one that is."""
    winners = [Lab(gains, seed=seed, **noise).search().winner for seed in range(seeds)]
    return sum(bool(winner) and gains.keys() <= winner.changes.keys() for winner in winners) / seeds
