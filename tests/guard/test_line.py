"""The order of the line, in a model of vLLM's scheduler: a free slot goes to the lowest priority, then the oldest."""

from collections import Counter
from itertools import count

from hypothesis import given, settings
from hypothesis import strategies as st

from host.answer_guard.fairness.line import Line


class Engine:
    def __init__(self, slots):
        self.slots, self.running, self.waiting = slots, [], []
        self.callers, self._numbers = {}, count()
        self._line = Line(self.callers)

    def add(self, caller):
        sequence = next(self._numbers)
        self.callers[sequence] = caller
        self.waiting = sorted([*self.waiting, (self._line.join(sequence, caller), sequence)])
        self._fill()
        return sequence

    def end(self, sequence):
        self.running = [other for other in self.running if other != sequence]
        self.waiting = [place for place in self.waiting if place[1] != sequence]
        caller = self.callers.pop(sequence)
        self._fill()
        return caller

    def _fill(self):
        while self.waiting and len(self.running) < self.slots:
            self.running.append(self.waiting.pop(0)[1])

    def line(self):
        return [sequence for _, sequence in self.waiting]


def test_keys_that_wait_take_turns():
    engine = Engine(slots=1)
    for caller in "aaaaabbbcc":
        engine.add(caller)
    assert "".join(engine.callers[sequence] for sequence in engine.line()) == "bcabcabaa"


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from("aaaabbc") | st.integers(0, 50), max_size=80))
def test_a_newcomer_waits_behind_one_of_each_key_at_most_and_each_key_keeps_its_order(history):
    engine = Engine(slots=3)
    for event in history:
        if isinstance(event, str):
            engine.add(event)
        elif engine.callers:
            engine.end(list(engine.callers)[event % len(engine.callers)])
    for caller in "abc":
        own = [sequence for sequence in engine.line() if engine.callers[sequence] == caller]
        assert own == sorted(own)
    if (newcomer := engine.add("new")) not in engine.running:
        ahead = Counter(engine.callers[sequence] for sequence in engine.line()[: engine.line().index(newcomer)])
        assert set(ahead.values()) <= {1}
        assert not ahead.keys() & {engine.callers[sequence] for sequence in engine.running}


def served_under_steady_load(load, rounds):
    """Each client sends its next request as its last one ends."""
    engine, served = Engine(slots=16), Counter()
    for caller, requests in load.items():
        for _ in range(requests):
            engine.add(caller)
    for _ in range(rounds):
        caller = engine.end(engine.running[0])
        served[caller] += 1
        engine.add(caller)
    return served


def test_a_larger_flood_gets_no_larger_share():
    served = served_under_steady_load({"large": 200, "small": 30}, rounds=4000)
    assert 0.8 < served["large"] / served["small"] < 1.25


def test_a_crowd_of_light_keys_does_not_starve_a_flood():
    served = served_under_steady_load({"flood": 50} | dict.fromkeys(range(30), 1), rounds=4000)
    assert served["flood"] > 0.5 * served[0]
