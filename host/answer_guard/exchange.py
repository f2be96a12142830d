"""What is known about one HTTP request by the time it reaches the engine."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from .calls.offer import Offer


@dataclass
class Exchange:
    caller: bytes = b""  # the digest of the request's key; empty on a route that needs none
    budgets: dict[str, int] = field(default_factory=dict)  # the server's, by effort
    asked_budget: int | None = None
    # Set when vLLM builds a reasoning parser, which only the chat APIs do. vLLM goes on using this very dict.
    template_kwargs: dict[str, Any] | None = None
    parser_resets: list[Callable[[], None]] = field(default_factory=list)
    # How to read the response, where the guard's parser does.
    offer: Offer | None = None
    starts_in_thought: bool = False
    call_begun: bool = False  # in the prompt

    def template_kwarg(self, name: str, default: object = None) -> object:
        return (self.template_kwargs or {}).get(name, default)

    @property
    def parser_expects_thought(self) -> bool:
        return bool(self.template_kwarg("enable_thinking", True))

    def tell_parsers(self, *, thinking: bool) -> None:
        """vLLM's parser takes its first state from a kwarg, and is built before the prompt is rendered."""
        assert self.template_kwargs is not None
        self.template_kwargs["enable_thinking"] = self.starts_in_thought = thinking
        for reset in self.parser_resets:
            reset()


current_exchange: ContextVar[Exchange | None] = ContextVar("current_exchange", default=None)


def reporting(parser_class: Any) -> Any:
    """A subclass of vLLM's parser whose instances make themselves known to the current exchange."""

    class ReportingParser(parser_class):
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            reset = partial(super().__init__, *args, **kwargs)
            reset()
            exchange = current_exchange.get()
            if exchange is not None and kwargs.get("chat_template_kwargs") is not None:
                exchange.template_kwargs = kwargs["chat_template_kwargs"]
                exchange.parser_resets.append(reset)

    return ReportingParser
