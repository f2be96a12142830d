"""An empty list of tools means no tools, and with none there is nothing to choose from."""

from http import HTTPStatus

from ..admitting.conversations import Json
from ..replying.refusals import RefusedError


def drop_empty_tools(request: Json) -> bool:
    if request.get("tools") not in ([], None):
        # With a choice of null, vLLM offers the tools and then drops their calls.
        is_null = request.get("tool_choice", "absent") is None
        if is_null:
            del request["tool_choice"]
        return is_null
    choice = request.get("tool_choice")
    kind = choice.get("type") if isinstance(choice, dict) else choice
    if kind in ("any", "tool"):  # Anthropic's spellings; vLLM refuses OpenAI's itself
        raise RefusedError(HTTPStatus.BAD_REQUEST, "`tool_choice` asks for a call, but `tools` holds no tool.")
    size = len(request)
    request.pop("tools", None)
    if kind == "auto":
        del request["tool_choice"]
    return len(request) < size
