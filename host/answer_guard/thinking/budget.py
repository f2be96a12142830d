"""How many tokens a request may think for."""

from collections.abc import Mapping
from typing import Any

from ..config import is_budget

UNLIMITED = -1
# The engine mixes up its state when rows with and without a budget swap places in a batch,
# so "no limit" is sent as a budget that no response can reach.
OUT_OF_REACH = 2**31 - 1
ROOM_FOR_AN_ANSWER = 8
GRACE = 48  # the tokens past its budget in which a thought's `<tool_call>` may prove to begin a call
CALLS_ARGUMENT = "answer_guard_calls"  # among a request's extra arguments, tells the tracker what begins a call
LEVELS = {"minimal": "low", "low": "low", "high": "high", "xhigh": "xhigh", "max": "xhigh"}


def default_budget(budgets: Mapping[str, int], effort: object) -> int:
    """Reads the effort as the chat template does: whatever it does not know is medium."""
    return budgets[LEVELS.get(str(effort).strip().lower(), "medium")]


def choose_budget(asked: int | None, default: int, max_tokens: int) -> int:
    wanted = default if asked is None else asked
    if wanted == UNLIMITED:
        return OUT_OF_REACH
    if asked is not None and asked + ROOM_FOR_AN_ANSWER <= max_tokens:
        return asked
    return min(wanted, max_tokens // 2)


def asked_budget(request: Mapping[str, Any]) -> int | None:
    """The client's own budget. vLLM's request models drop Anthropic's spelling and turn -1 into "not given"."""
    thinking = request["thinking"] if isinstance(request.get("thinking"), dict) else {}
    spellings = {
        "thinking_token_budget": request.get("thinking_token_budget"),
        "thinking.budget_tokens": thinking.get("budget_tokens"),
        "thinking.type": 0 if thinking.get("type") == "disabled" else None,
    }
    for name, value in spellings.items():
        if value is None:
            continue
        if not is_budget(value):
            raise ValueError(f"`{name}` must be a whole number of tokens, 0 or more, or -1 for no limit.")
        return int(value)
    return None
