"""Runs in vLLM's workers, through `--worker-extension-cls`, and makes tracking a budget cheap.

At every step, vLLM 0.27.1 searches all of each response's output for think tags, in Python. Since the guard gives
every request a budget, each token would cost more than the last. Here vLLM's tracker still makes every decision,
but is asked only about the rows where it could make one.
"""

import logging
from typing import Any

from vllm.v1.sample.thinking_budget_state import ThinkingBudgetStateHolder

logger = logging.getLogger("vllm.answer_guard")


class SparingTracker(ThinkingBudgetStateHolder):
    _state: dict[int, dict[str, Any]]

    def update_state(
        self, outputs: list[list[int]], drafts: list[list[int]] | None, repeat_indices: Any = None
    ) -> None:
        rows = self._state
        if eventful := self._eventful_rows(outputs):
            self._state = eventful
            try:
                super().update_state(outputs, drafts, repeat_indices)
            finally:
                self._state = rows

    def _eventful_rows(self, outputs: list[list[int]]) -> dict[int, dict[str, Any]]:
        """Those with a new tag or within a step of their budget. vLLM counts the tokens it missed when next asked."""
        tags = {*self.think_start_token_ids, *self.think_end_token_ids}
        step = self.num_spec_tokens + 1
        eventful = {}
        for row, output in enumerate(outputs):
            if (state := self._state.get(row)) is None:
                continue
            length, settled = len(output), state.get("settled", 0)
            # Asynchronous scheduling may yet rewrite the last step's tokens, so they are read once more.
            state["settled"] = length - step if length > step else 0
            uncounted = length - state["prev_output_length"]
            near_budget = state["start_thinking"] >= 0 and uncounted + step > state["check_count_down"]
            if near_budget or state["in_end"] or not tags.isdisjoint(output[settled:]):
                eventful[row] = state
        return eventful

    def apply_to_logits(self, logits: Any, predict_bonus_token: bool, spec_token_ids: list[list[int]] | None) -> Any:
        if any(state["in_end"] for state in self._state.values()):
            return super().apply_to_logits(logits, predict_bonus_token, spec_token_ids)
        return logits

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
