"""Runs in vLLM's workers, through `--worker-extension-cls`, and closes each thought when its budget is spent.

It takes the place of vLLM 0.27.1's own tracker, for three reasons. That one writes a closing tag into a tool call that
began inside the thought. With drafts on, it can write one into another request's row, or into an answer. It also
searches all of each response for think tags at every step, so that each token costs more than the last.
"""

import logging
import math
import sys
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from typing import Any

from vllm.tokenizers import cached_tokenizer_from_config
from vllm.v1.sample.logits_processor.builtin import process_dict_updates
from vllm.v1.sample.thinking_budget_state import ThinkingBudgetStateHolder

from ..backports.token_masks import OwnTokenMasks
from ..calls.prose import Calls, Thought
from .budget import CALLS_ARGUMENT, GRACE
from .prompts import open_thought_length

logger = logging.getLogger("vllm.answer_guard")

# Two places that no output reaches.
NO_THOUGHT = sys.maxsize  # none is open, until the model opens one
NEVER = math.inf  # the thought is over, and a later think tag is mere text
PLACEHOLDER = -1  # under asynchronous scheduling, an output token that has not come back from the GPU yet
CERTAIN = 1e9  # the logit of a forced token, as in vLLM


@dataclass(slots=True)
class Response:
    budget: int
    closes_at: float  # the place in the output of the open thought's closing tag, or one of the two above
    thought: Thought  # read only once the budget is spent, and only if it holds the tag of a call
    unread_prompt: list[int]  # what the prompt holds of the thought
    has_call_tag: bool
    tokens_read: int = 0
    tokens_decoded: int = 0


class SparingTracker(ThinkingBudgetStateHolder):
    """Reads each token once. The guard has checked that each think tag is a single token."""

    call_token: int | None = None  # may begin a tool call
    calls: Calls  # what does, unless a request says otherwise
    decode: Callable[[list[int]], str]
    _state: dict[int, Response]  # by row of the batch
    _forced: list[tuple[int, int]]  # this step's closing tags: the row, and how many of its drafts come first

    def sync_batch(self, batch_update: Any) -> None:
        process_dict_updates(self._state, batch_update, self._admit)

    def _admit(self, params: Any, prompt: list[int] | None, _output: list[int]) -> Response | None:
        """Start to track a request. One that was preempted has its output read again at the next step."""
        budget = params.thinking_token_budget
        if budget is None:
            return None
        prompt = prompt or []
        spent = open_thought_length(prompt, self.think_start_token_ids[0], self.think_end_token_ids[0])
        prefilled = prompt[len(prompt) - (spent or 0) :]
        asked = (params.extra_args or {}).get(CALLS_ARGUMENT)
        thought = Thought(next((calls for calls in Calls if calls == asked), self.calls))
        closes_at = NO_THOUGHT if spent is None else max(0, budget - spent)
        return Response(budget, closes_at, thought, prefilled, has_call_tag=self.call_token in prefilled)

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
                self._force_if_spent(row, response, output, draft)

    def _read(self, response: Response, output: list[int]) -> None:
        for place in range(response.tokens_read, len(output)):
            if output[place] != PLACEHOLDER:
                response.closes_at = self._after(output[place], place, response.closes_at, response.budget)
                response.has_call_tag |= output[place] == self.call_token
                response.tokens_read = place + 1

    def _force_if_spent(self, row: int, response: Response, output: list[int], draft: list[int]) -> None:
        """A place is sampled only if the drafts before it are accepted, so their tags count as written."""
        closes_at = response.closes_at
        for offset in range(len(draft) + 1):
            place = len(output) + offset
            if closes_at <= place and not self._is_calling(response, output, draft[:offset], place - closes_at):
                self._forced.append((row, offset))
            if offset < len(draft):
                closes_at = self._after(draft[offset], place, closes_at, response.budget)

    def _is_calling(self, response: Response, output: list[int], drafted: list[int], overdue: float) -> bool:
        if not response.has_call_tag and self.call_token not in drafted:
            return False
        unread = [*response.unread_prompt, *output[response.tokens_decoded : response.tokens_read]]
        response.unread_prompt, response.tokens_decoded = [], response.tokens_read
        response.thought.read(self._text(unread))
        if response.thought.called:
            response.closes_at = NEVER
        thought = copy(response.thought)
        thought.read(self._text(drafted))
        return thought.called or (thought.may_be_calling and overdue < GRACE)

    def _text(self, tokens: list[int]) -> str:
        return self.decode([token for token in tokens if token != PLACEHOLDER])

    def _after(self, token: int, place: int, closes_at: float, budget: int) -> float:
        """Where the thought must close once `token` stands at `place`."""
        if token == self.think_end_token_ids[0] or (token == self.call_token and closes_at == NO_THOUGHT):
            return NEVER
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


class WorkerExtension(OwnTokenMasks):
    model_config: Any

    def track_budgets_sparingly(self, call_token: int | None, calls: str) -> None:
        tracker = self.model_runner.input_batch.thinking_budget_state_holder
        if not isinstance(tracker, ThinkingBudgetStateHolder):
            raise TypeError(f"the worker tracks budgets with {tracker!r}")
        tracker.__class__ = SparingTracker  # in place, since the batch has handed the object on
        tracker.call_token, tracker.calls = call_token, Calls(calls)
        tracker.decode = cached_tokenizer_from_config(self.model_config).decode
        logger.info("The answer guard tracks thinking budgets with %s.", type(tracker).__name__)
