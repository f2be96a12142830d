"""Repairs of tool calls, which later versions of vLLM make in part. The rest of the guard calls only these two."""

from typing import Any

from host.contract.versions import Vllm

from ..admitting.conversations import Json, conversations
from .history import mend_history
from .no_tools import drop_empty_tools
from .tool_grammars import describe_grammars
from .unasked_calls import drop_unasked_calls


def mend(path: str, request: Json, vllm: Vllm) -> bool:
    """Edit a request in place before vLLM validates it, and say whether it changed."""
    changes = [mend_history(each, vllm.drops_broken_arguments) for each in conversations(path, request)]
    changes.append(vllm.refuses_tool_grammars and describe_grammars(request))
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
