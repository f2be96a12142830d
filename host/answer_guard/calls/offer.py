"""What a request offers the model to call, and what it demands, whichever API it came by."""

from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True)
class Offer:
    schemas: dict[str, Any]  # of each function's parameters, by the name that the model knows
    held: set[str]  # the functions whose arguments must follow their schema
    demanded: list[str]  # one of these must be called; empty if the model may answer instead
    is_single: bool  # whether one call is the most
    answer_format: Any  # vLLM's StructuredOutputsParams for an answer in place of a call, or None

    @classmethod
    def of(cls, request: Any) -> Self | None:
        """None if the request offers no tool."""
        choice = request.tool_choice
        tools = [] if choice == "none" else request.tools or []
        functions = {name: function for tool in tools for name, function in _functions(tool)}
        if not functions and all(tool.type != "tool_search" for tool in tools):
            return None
        named = getattr(getattr(choice, "function", choice), "name", None)
        if named is None:
            demanded = list(functions) if choice == "required" else []
        else:
            demanded = [named] if named in functions else [name for name in functions if name.endswith(f"__{named}")]
        strict_by_default = bool(demanded)
        held = {name for name, each in functions.items() if (strict_by_default if each.strict is None else each.strict)}
        return cls(
            schemas={name: function.parameters for name, function in functions.items()},
            held={name for name in held if functions[name].parameters is not None},
            demanded=demanded,
            is_single=named is not None or request.parallel_tool_calls is False,
            answer_format=None if demanded else request.extract_structured_outputs(),
        )

    @property
    def needs_grammar(self) -> bool:
        return bool(self.held or self.demanded or self.answer_format)

    @property
    def is_either_or(self) -> bool:
        """Whether the response is calls or a formatted answer. A structural tag may describe both."""
        return self.answer_format is not None and self.answer_format.structural_tag is None


def _functions(tool: Any) -> list[tuple[str, Any]]:
    if tool.type == "namespace":
        return [(f"{tool.name}__{name}", function) for member in tool.tools for name, function in _functions(member)]
    function = getattr(tool, "function", tool)
    return [(function.name, function)] if tool.type == "function" else []
