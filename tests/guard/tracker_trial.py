"""Put vLLM's budget tracker and ours through the same random batches. Run it with the vLLM venv's Python.

MTP does not run on the CPU, so the calls of vLLM's rejection sampler are made here, in its order.
"""

import json
import random
from collections import Counter
from types import SimpleNamespace

import torch
from vllm.v1.sample.logits_processor.interface import BatchUpdate, MoveDirectionality
from vllm.v1.sample.thinking_budget_state import ThinkingBudgetStateHolder

from host.answer_guard.budget import OUT_OF_REACH
from host.answer_guard.tracker import SparingTracker

WORD, START, END = range(3)
PLACEHOLDER = -1
ROWS = 4
TAGS = SimpleNamespace(reasoning_start_token_ids=[START], reasoning_end_token_ids=[END])
PROMPTS = [[WORD], [START], [START, WORD], [START, *[WORD] * 9], [START, END, WORD], [START, END, START, WORD]]


class Batch:
    def __init__(self, drafted):
        self.trackers = [
            kind(TAGS, ROWS, drafted, "cpu", False) for kind in (ThinkingBudgetStateHolder, SparingTracker)
        ]
        self.outputs = [[] for _ in range(ROWS)]
        self.disagreements = 0

    def sync(self, added=(), moved=()):
        for tracker in self.trackers:
            tracker.sync_batch(BatchUpdate(batch_size=ROWS, removed=[], added=added, moved=moved))

    def admit(self, row, prompt, budget, output):
        self.outputs[row] = output
        self.sync(added=[(row, SimpleNamespace(thinking_token_budget=budget), prompt, output)])

    def swap(self, one, other):
        self.outputs[one], self.outputs[other] = self.outputs[other], self.outputs[one]
        self.sync(moved=[(one, other, MoveDirectionality.SWAP)])

    def forced(self, drafts):
        """For each row, whether the closing tag is forced at each drafted place and at the one after them."""
        speculating = any(drafts)
        verdicts = []
        for tracker in self.trackers:
            tracker.update_state(self.outputs, drafts, repeat_indices=None)
            last = tracker.apply_to_logits(torch.zeros(ROWS, 3), speculating, drafts)[:, END].bool().tolist()
            logits = torch.zeros(sum(map(len, drafts)), 3)
            drafted = iter(
                tracker.apply_to_logits(logits, False, drafts)[:, END].bool().tolist() if speculating else ()
            )
            verdicts.append([[*(next(drafted) for _ in draft), last[row]] for row, draft in enumerate(drafts)])
        self.disagreements += verdicts[0] != verdicts[1]
        return verdicts[0]


def random_batch(seed):
    chance = random.Random(seed)
    drafted, tag_odds = chance.choice([0, 1, 3]), chance.choice([0, 0.01, 0.05, 0.2])
    batch, closed = Batch(drafted), 0

    def token():
        return chance.choice([START, END]) if chance.random() < tag_odds else WORD

    for step in range(150):
        for row in range(ROWS):
            if step == 0 or chance.random() < 0.02:
                preempted = [token() for _ in range(chance.choice([0, 0, 0, 20]))]
                budget = chance.choice([0, 1, 2, chance.randrange(60), chance.randrange(60), OUT_OF_REACH])
                batch.admit(row, chance.choice(PROMPTS), budget, preempted)
        if chance.random() < 0.2:
            batch.swap(*chance.sample(range(ROWS), 2))
        drafts = [[token() for _ in range(chance.choice([drafted, chance.randint(0, drafted)]))] for _ in range(ROWS)]
        for output, draft, forced in zip(batch.outputs, drafts, batch.forced(drafts), strict=True):
            output[:] = [token() if known == PLACEHOLDER else known for known in output]
            if chance.random() < 0.05:
                continue  # a step of prefill yields no token
            for guess, force in zip([*draft, None], forced, strict=True):
                closed += force
                output.append(END if force else guess if guess is not None and chance.random() < 0.8 else token())
                if output[-1] != guess:
                    break
            if chance.random() < 0.02:
                output[-1] = PLACEHOLDER
    return Counter(closed=closed, disagreements=batch.disagreements)


def long_response():
    """How often our tracker consults vLLM's over a thought of 1,000 tokens and an answer as long."""
    batch, consulted = Batch(0), []
    ours = batch.trackers[1]
    decide = ours._update_think_state
    ours._update_think_state = lambda state: (consulted.append(state), decide(state))
    batch.admit(0, [START], 1000, output := [])
    for _ in range(2000):
        output.append(END if batch.forced([[]] * ROWS)[0] == [True] else WORD)
    return {"consulted": len(consulted), "closed_at": [at for at, token in enumerate(output) if token == END]}


if __name__ == "__main__":
    found = Counter()
    for seed in range(300):
        found.update(random_batch(seed))
    print(json.dumps({**found, **long_response()}))
