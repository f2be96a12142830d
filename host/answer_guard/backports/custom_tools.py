"""Custom tools on /v1/responses take free text. The model is offered each as a function of one string."""

from collections.abc import AsyncGenerator
from typing import Any

from openai.types.responses import FunctionTool, ToolChoiceFunction
from openai.types.responses.namespace_tool import ToolFunction

from .custom_calls import CustomCalls
from .history import CUSTOM_INPUT
from .tool_grammars import with_grammar

PARAMETERS = {
    "type": "object",
    "properties": {CUSTOM_INPUT: {"type": "string", "description": "The tool's whole input, as plain text."}},
    "required": [CUSTOM_INPUT],
}


def offer_custom_tools(handler: Any) -> None:
    create = handler.create_responses

    async def create_responses(request: Any, *args: Any, **options: Any) -> Any:
        names = custom_names(request.tools)
        choice_type = getattr(request.tool_choice, "type", None)
        if not names and choice_type not in ("custom", "allowed_tools"):
            return await create(request, *args, **options)
        calls = CustomCalls(names, request.tools, request.tool_choice)
        tools, choice = request.tools, request.tool_choice
        if choice_type == "allowed_tools":  # with this choice, vLLM parses no call of any tool
            tools, choice = only_allowed(tools, choice.tools), choice.mode
        elif choice_type == "custom":
            if (None, choice.name) not in names:
                message = "`tool_choice` names a custom tool that is not in `tools`."
                return handler.create_error_response(message, param="tool_choice")
            choice = ToolChoiceFunction(type="function", name=choice.name)
        request.tools, request.tool_choice = [as_function(tool) for tool in tools], choice
        reply = await create(request, *args, **options)
        if isinstance(reply, AsyncGenerator):
            return calls.restore_stream(reply)
        if hasattr(reply, "output"):  # an error has none
            calls.restore(reply)
        return reply

    handler.create_responses = create_responses


def custom_names(tools: list[Any]) -> set[tuple[str | None, str]]:
    """The namespace and name of each custom tool."""
    named = [(None, tool) for tool in tools]
    named += [(space.name, tool) for space in tools if space.type == "namespace" for tool in space.tools]
    return {(namespace, tool.name) for namespace, tool in named if tool.type == "custom"}


def only_allowed(tools: list[Any], allowed: list[dict[str, object]]) -> list[Any]:
    names = {str(entry.get("name")) for entry in allowed}
    return [tool for tool in tools if getattr(tool, "name", None) in names]


def as_function(tool: Any, function_class: Any = FunctionTool) -> Any:
    if tool.type == "namespace":
        return tool.model_copy(update={"tools": [as_function(member, ToolFunction) for member in tool.tools]})
    if tool.type != "custom":
        return tool
    description = tool.description or ""
    if tool.format and tool.format.type == "grammar":
        description = with_grammar(description, tool.format.syntax, tool.format.definition)
    return function_class(
        type="function", name=tool.name, description=description.strip(), parameters=PARAMETERS, strict=False
    )
