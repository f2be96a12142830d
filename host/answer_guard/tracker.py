"""Runs in vLLM's workers, through `--worker-extension-cls`, and makes tracking a budget cheap.

At every step, vLLM 0.27.1 searches all of each response's output for think tags, in Python. Since the guard gives
every request a budget, each token would cost more than the last. Here vLLM's tracker still makes every decision,
but is asked only about the rows where it could make one.
"""

import logging
import math
from typing import Any

from vllm.v1.sample.thinking_budget_state import ThinkingBudgetStateHolder

logger = logging.getLogger("vllm.answer_guard")


class SparingTracker(ThinkingBudgetStateHolder):
    _state: dict[int, dict[str, Any]]
    _closing = True  # whether any row may have its closing tag forced in this step

    def update_state(
        self, outputs: list[list[int]], drafts: list[list[int]] | None, repeat_indices: Any = None
    ) -> None:
        rows = self._state
        no_tag_in = {*self.think_start_token_ids, *self.think_end_token_ids}.isdisjoint
        # Two steps, since asynchronous scheduling may have rewritten the one before the last.
        recent = slice(-2 * (self.num_spec_tokens + 1), None)
        eventful = {
            row: state
            for row, output in enumerate(outputs)
            if (state := rows.get(row)) and (len(output) >= state.get("due", 0) or not no_tag_in(output[recent]))
        }
        self._closing = False
        if not eventful:
            return
        self._state = eventful
        try:
            super().update_state(outputs, drafts, repeat_indices)  # it counts the tokens that it was not shown
        finally:
            self._state = rows
        for state in eventful.values():
            state["due"] = self._due(state)
            self._closing |= state["in_end"]

    def _due(self, state: dict[str, Any]) -> float:
        """The length of output from which the next step could spend the row's budget."""
        if state["in_end"]:
            return 0
        if state["start_thinking"] < 0:
            return math.inf
        return float(state["prev_output_length"] + state["check_count_down"] - self.num_spec_tokens)

    def apply_to_logits(self, logits: Any, predict_bonus_token: bool, spec_token_ids: list[list[int]] | None) -> Any:
        return super().apply_to_logits(logits, predict_bonus_token, spec_token_ids) if self._closing else logits

    def _find_last_sequence_index(self, tokens: list[int], tag: list[int]) -> int:
        # Most searches, like that of a long prompt for the closing tag, find nothing; `in` finds that out faster.
        return int(super()._find_last_sequence_index(tokens, tag)) if tag and tag[0] in tokens else -1


class WorkerExtension:
    model_runner: Any

    def track_budgets_sparingly(self) -> None:
        tracker = self.model_runner.input_batch.thinking_budget_state_holder
        if not isinstance(tracker, ThinkingBudgetStateHolder):
            raise TypeError(f"the worker tracks budgets with {tracker!r}")
        tracker.__class__ = SparingTracker  # in place, since the batch has handed the object on
        logger.info("The answer guard tracks thinking budgets with %s.", type(tracker).__name__)
