"""Repairs that vLLM 0.27.1 needs and 0.35 makes itself. The rest of the guard calls only these two functions."""

from typing import Any

from ..conversations import Json, conversations
from .history import mend_history
from .no_tools import drop_empty_tools
from .unasked_calls import drop_unasked_calls


def mend(path: str, request: Json) -> bool:
    """Edit a request in place before vLLM validates it, and say whether it changed."""
    changes = [mend_history(conversation) for conversation in conversations(path, request)]
    return drop_empty_tools(request) or any(changes)


def attach(state: Any) -> None:
    """Wrap the handlers in the app's state."""
    # Here, so that what vLLM's libraries have moved is a refusal to start.
    from .custom_tools import offer_custom_tools
    from .cut_calls import report_cut_calls

    report_cut_calls(state.openai_serving_chat)
    report_cut_calls(state.anthropic_serving_messages)
    offer_custom_tools(state.openai_serving_responses)
    drop_unasked_calls(state.openai_serving_chat, "parser_cls")
    drop_unasked_calls(state.anthropic_serving_messages, "parser_cls")
    drop_unasked_calls(state.openai_serving_responses, "parser")
