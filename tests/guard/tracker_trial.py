"""Put vLLM's budget tracker and ours through the same random batches. Run it with the vLLM venv's Python.

The calls of vLLM's samplers are made here, in their order, so that rare cases come up by the thousand.
"""

import json
import random
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from types import SimpleNamespace

import torch
from vllm.v1.sample.logits_processor.interface import BatchUpdate, MoveDirectionality
from vllm.v1.sample.thinking_budget_state import ThinkingBudgetStateHolder

from host.answer_guard.calls.prose import Calls
from host.answer_guard.thinking.budget import GRACE, OUT_OF_REACH
from host.answer_guard.thinking.tracker import SparingTracker

WORD, START, END, CALL, FUNCTION = range(5)
TEXTS = ["word", "<think>", "</think>", "<tool_call>", "\n<function=f>\n</function>"]  # a call takes both of the last
PLACEHOLDER = -1
ROWS = 4
TAGS = SimpleNamespace(reasoning_start_token_ids=[START], reasoning_end_token_ids=[END])
PROMPTS = [[WORD], [START], [START, WORD], [START, *[WORD] * 9], [START, END, WORD], [START, END, START, WORD]]
PROMPTS_WITH_CALLS = [
    [CALL, WORD],
    [CALL, START, WORD],
    [START, WORD, CALL, WORD],
    [START, CALL],
    [START, CALL, FUNCTION],
]
TRACKERS = {"vllm": ThinkingBudgetStateHolder, "ours": SparingTracker}


@dataclass
class Request:
    prompt: list
    budget: int | None
    output: list

    def must_close_after(self, drafted):
        """The right answer, worked out afresh from the whole text: a thought is open and has used its budget."""
        written = [*self.output, *drafted]
        text = [*self.prompt, *written]
        if self.budget is None or END in written or self.has_called(drafted):
            return False
        if self.thought_in_prompt():
            opened = len(self.prompt) - len(self.thought_in_prompt())
        elif START in written and CALL not in written[: written.index(START)]:
            opened = len(self.prompt) + written.index(START)
        else:
            return False
        overdue = len(text) - max(opened + 1 + self.budget, len(self.prompt))
        return overdue >= 0 and (text[-1] != CALL or overdue >= GRACE)

    def thought_in_prompt(self):
        tags = [place for place, token in enumerate(self.prompt) if token in (START, END)]
        return self.prompt[tags[-1] :] if tags and self.prompt[tags[-1]] == START else []

    def has_called(self, drafted):
        return (CALL, FUNCTION) in pairwise([*self.thought_in_prompt(), *self.output, *drafted])


class Batch:
    def __init__(self, kind, depth):
        self.tracker = TRACKERS[kind](TAGS, ROWS, depth, "cpu", False)
        self.tracker.call_token, self.tracker.calls = CALL, Calls.QWEN
        self.tracker.decode = lambda tokens: "".join(TEXTS[token] for token in tokens)
        self.requests = [Request([WORD], None, []) for _ in range(ROWS)]

    def sync(self, added=(), moved=()):
        self.tracker.sync_batch(BatchUpdate(batch_size=ROWS, removed=[], added=added, moved=moved))

    def admit(self, row, request):
        self.requests[row] = request
        params = SimpleNamespace(thinking_token_budget=request.budget, extra_args=None)
        self.sync(added=[(row, params, request.prompt, request.output)])

    def swap(self, one, other):
        self.requests[one], self.requests[other] = self.requests[other], self.requests[one]
        self.sync(moved=[(one, other, MoveDirectionality.SWAP)])

    def forced(self, drafts):
        """For each row, whether the closing tag is forced at each drafted place and at the one after them."""

        def forced_lines(lines, predict_bonus_token):
            logits = self.tracker.apply_to_logits(torch.zeros(lines, 4), predict_bonus_token, drafts).tolist()
            assert not any(line[WORD] or line[START] or line[CALL] for line in logits)
            return [line[END] > 0 for line in logits]

        self.tracker.update_state([request.output for request in self.requests], drafts, repeat_indices=None)
        last = forced_lines(ROWS, predict_bonus_token=any(drafts))
        drafted = iter(forced_lines(sum(map(len, drafts)), predict_bonus_token=False) if any(drafts) else ())
        return [[*(next(drafted) for _ in draft), last[row]] for row, draft in enumerate(drafts)]


def random_batch(kind, seed):
    """Counts the sampled places at which the tracker was right to force the closing tag, and those where it erred."""
    chance = random.Random(seed)
    depth, tag_odds = chance.choice([0, 1, 3]), chance.choice([0, 0.01, 0.05, 0.2])
    batch, found = Batch(kind, depth), Counter()

    def token():
        return (
            chance.choice([START, START, END, CALL, CALL, FUNCTION, FUNCTION]) if chance.random() < tag_odds else WORD
        )

    def draft():
        length = chance.choice([depth, chance.randint(0, depth)])
        return [END if chance.random() < 0.05 else token() for _ in range(length)]

    for step in range(150):
        for row, request in enumerate(batch.requests):
            if step == 0 or chance.random() < 0.03:
                budget = chance.choice([0, 1, 2, chance.randrange(60), chance.randrange(60), OUT_OF_REACH, None])
                batch.admit(row, Request(chance.choice(PROMPTS + PROMPTS_WITH_CALLS), budget, []))
            elif chance.random() < 0.02:
                batch.admit(row, request)  # back from being preempted
        if chance.random() < 0.2:
            batch.swap(*chance.sample(range(ROWS), 2))
        without_drafts = chance.random() < 0.3  # a step of prefills, or one in which ngram found no match
        drafts = [[] if without_drafts else draft() for _ in range(ROWS)]
        for request, guesses, forced in zip(batch.requests, drafts, batch.forced(drafts), strict=True):
            if not guesses and chance.random() < 0.05:
                continue  # the token sampled for a chunk of a prefill is thrown away
            sampled = []
            for guess, force in zip([*guesses, None], forced, strict=True):
                due = request.must_close_after(sampled)
                found.update(closed=force and due, missed=due and not force, stray=force and not due)
                found.update(in_a_call=force and request.has_called(sampled))
                found.update(after_a_mention=force and due and CALL in request.output)
                sampled.append(END if force else guess if guess is not None and chance.random() < 0.8 else token())
                if sampled[-1] != guess:
                    break
            request.output += sampled
    return found


def tally(kind):
    found = Counter()
    for seed in range(300):
        found.update(random_batch(kind, seed))
    return found


def closing_places(kind, request, steps):
    """Where a lone request's thought is closed, without drafts."""
    batch = Batch(kind, 0)
    batch.admit(0, request)
    for _ in range(steps):
        request.output.append(END if batch.forced([[]] * ROWS)[0] == [True] else WORD)
    return [place for place, token in enumerate(request.output) if token == END]


def plain_cases(kind):
    return [closing_places(kind, Request(prompt, budget, []), 30) for prompt in PROMPTS for budget in range(20)]


class CountedOutput(list):
    """Counts the tokens that are looked at."""

    looked_at = 0

    def __getitem__(self, index):
        found = super().__getitem__(index)
        self.looked_at += len(found) if isinstance(index, slice) else 1
        return found


def long_response(kind):
    """A thought of 1,000 tokens and an answer as long."""
    request = Request([START], 1000, CountedOutput())
    return {"closed_at": closing_places(kind, request, 2000), "looked_at": request.output.looked_at}


def late_closing_tag(kind):
    """Whether a thought is closed again when its own closing tag was a placeholder at first."""
    batch, request = Batch(kind, 0), Request([START], 3, [WORD, PLACEHOLDER])
    batch.admit(0, request)
    batch.forced([[]] * ROWS)
    request.output[-1:] = [END, WORD]
    return batch.forced([[]] * ROWS)[0] == [True]


def trial(kind):
    return {
        **tally(kind),
        **long_response(kind),
        "plain_cases": plain_cases(kind),
        "closed_again": late_closing_tag(kind),
    }


if __name__ == "__main__":
    print(json.dumps({kind: trial(kind) for kind in TRACKERS}))
