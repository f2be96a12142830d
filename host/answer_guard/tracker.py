"""Runs in vLLM's workers, through `--worker-extension-cls`, and closes each thought when its budget is spent.

It takes the place of vLLM 0.27.1's own tracker, for three reasons. That one writes a closing tag into a tool call that
began inside the thought. With drafts on, it can write one into another request's row, or into an answer. It also
searches all of each response for think tags at every step, so that each token costs more than the last.
"""

import logging
import math
import sys
from dataclasses import dataclass
from typing import Any

from vllm.v1.sample.logits_processor.builtin import process_dict_updates
from vllm.v1.sample.thinking_budget_state import ThinkingBudgetStateHolder

from .prompts import open_thought_length

logger = logging.getLogger("vllm.answer_guard")

# Two places that no output reaches.
NO_THOUGHT = sys.maxsize  # none is open, until the model opens one
NEVER = math.inf  # a tool call has begun, and a think tag in its arguments is mere text
PLACEHOLDER = -1  # under asynchronous scheduling, an output token that has not come back from the GPU yet
CERTAIN = 1e9  # the logit of a forced token, as in vLLM


@dataclass(slots=True)
class Response:
    budget: int
    closes_at: float  # the place in the output of the open thought's closing tag, or one of the two above
    tokens_read: int = 0


class SparingTracker(ThinkingBudgetStateHolder):
    """Reads each token once. The guard has checked that each think tag is a single token."""

    call_token: int | None = None  # begins a tool call
    _state: dict[int, Response]  # by row of the batch
    _forced: list[tuple[int, int]]  # this step's closing tags: the row, and how many of its drafts come first

    def sync_batch(self, batch_update: Any) -> None:
        process_dict_updates(self._state, batch_update, self._admit)

    def _admit(self, params: Any, prompt: list[int] | None, _output: list[int]) -> Response | None:
        """Start to track a request. One that was preempted has its output read again at the next step."""
        budget = params.thinking_token_budget
        if budget is None:
            return None
        start, end = self.think_start_token_ids[0], self.think_end_token_ids[0]
        spent = open_thought_length(prompt or [], start, end, self.call_token)
        return Response(budget, NO_THOUGHT if spent is None else budget - spent)

    def update_state(
        self, outputs: list[list[int]], drafts: list[list[int]] | None, repeat_indices: None = None
    ) -> None:
        start = self.think_start_token_ids[0]
        only_words = {start, self.think_end_token_ids[0], self.call_token, PLACEHOLDER}.isdisjoint
        self._forced = []
        # This loop runs for every row at every step, and nearly always calls neither method.
        for row, response in self._state.items():
            output = outputs[row]
            if only_words(output[response.tokens_read :]):
                response.tokens_read = len(output)
            else:
                self._read(response, output)
            draft = drafts[row] if drafts else []
            if response.closes_at <= len(output) + len(draft) or start in draft:
                self._force_if_spent(row, response, len(output), draft)

    def _read(self, response: Response, output: list[int]) -> None:
        for place in range(response.tokens_read, len(output)):
            if output[place] != PLACEHOLDER:
                response.closes_at = self._after(output[place], place, response.closes_at, response.budget)
                response.tokens_read = place + 1

    def _force_if_spent(self, row: int, response: Response, length: int, draft: list[int]) -> None:
        """A place is sampled only if the drafts before it are accepted, so their tags count as written."""
        closes_at = response.closes_at
        for offset, token in enumerate(draft):
            if closes_at <= length + offset:
                self._forced.append((row, offset))
            closes_at = self._after(token, length + offset, closes_at, response.budget)
        if closes_at <= length + len(draft):
            self._forced.append((row, len(draft)))

    def _after(self, token: int, place: int, closes_at: float, budget: int) -> float:
        """Where the thought must close once `token` stands at `place`."""
        if token == self.call_token or closes_at == NEVER:
            return NEVER
        if token == self.think_end_token_ids[0]:
            return NO_THOUGHT
        if token == self.think_start_token_ids[0] and closes_at == NO_THOUGHT:
            return place + 1 + budget
        return closes_at

    def apply_to_logits(self, logits: Any, predict_bonus_token: bool, spec_token_ids: list[list[int]] | None) -> Any:
        """A step with drafts calls this twice: with one line of logits for each row, then with one for each draft.

        A step without drafts makes only the first call, but with `predict_bonus_token` off as in the second.
        """
        if not self._forced:
            return logits
        counts = [len(draft) for draft in spec_token_ids] if spec_token_ids else [0] * len(logits)
        if predict_bonus_token or not any(counts):
            lines = [row for row, offset in self._forced if offset == counts[row]]
        else:
            lines = [sum(counts[:row]) + offset for row, offset in self._forced if offset < counts[row]]
        for line in lines:
            logits[line, self.think_end_token_ids[0]].fill_(CERTAIN)  # fill_ does not wait for the GPU
        return logits


class WorkerExtension:
    model_runner: Any

    def track_budgets_sparingly(self, call_token: int | None) -> None:
        tracker = self.model_runner.input_batch.thinking_budget_state_holder
        if not isinstance(tracker, ThinkingBudgetStateHolder):
            raise TypeError(f"the worker tracks budgets with {tracker!r}")
        tracker.__class__ = SparingTracker  # in place, since the batch has handed the object on
        tracker.call_token = call_token
        logger.info("The answer guard tracks thinking budgets with %s.", type(tracker).__name__)
