"""Lays an inventory's settings over those of its recipes."""

from collections.abc import Iterable, Mapping
from typing import Any

from . import tasks
from .kinds import draft_method

DEFAULT_BUDGETS = {"low": 2048, "medium": 8192, "high": 16384, "xhigh": 32768}
# A pin holds only for its own checkpoint, and a drafter and options suit one method.
BELONGING_TO = {
    "model": ("model_revision",),
    "draft_model": ("draft_revision",),
    "speculative_method": ("draft_model", "draft_revision", "speculative_options"),
}


def joined(layers: Iterable[dict[str, Any]]) -> dict[str, Any]:
    """The lowest layer comes first."""
    values: dict[str, Any] = {}
    for layer in layers:
        values = _overlay(values | tasks.defaults_between(values, layer), layer)
    return values


def by_effort(budget: object) -> dict[str, object]:
    if isinstance(budget, Mapping):
        return {str(effort).lower(): tokens for effort, tokens in budget.items()}
    return dict.fromkeys(DEFAULT_BUDGETS, budget)


def _overlay(below: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    """Mappings are joined key by key, and what belongs to a replaced value goes with it."""
    outdated = {each for name, its in BELONGING_TO.items() if _is_replaced(name, below, above) for each in its}
    below = {name: value for name, value in below.items() if name not in outdated}
    values = below | above
    for name in below.keys() & above.keys():
        if name == "thinking_budget":
            values[name] = by_effort(below[name]) | by_effort(above[name])
        elif isinstance(below[name], Mapping) and isinstance(above[name], Mapping):
            values[name] = {**below[name], **above[name]}
    return values


def _is_replaced(name: str, below: dict[str, Any], above: dict[str, Any]) -> bool:
    if name not in below or name not in above:
        return False
    read = draft_method if name == "speculative_method" else str
    return read(below[name]).lower() != read(above[name]).lower()
