"""A request with no tools gets no tool call. vLLM drops one that the model writes, but for the end of a cut-off one."""

from typing import Any


def drop_unasked_calls(handler: Any, attribute: str) -> None:
    """`attribute` holds the handler's parser class, or None where the server has no parser."""
    parser_class: Any = getattr(handler, attribute)
    if parser_class is None:
        return

    class DroppingParser(parser_class):
        def parse_delta(self, *, request: Any, **step: Any) -> Any:
            delta = super().parse_delta(request=request, **step)
            if delta and delta.tool_calls and request.tool_choice == "none":
                delta.tool_calls = []
            return delta

    setattr(handler, attribute, DroppingParser)
