"""An empty list of tools means no tools, and with none there is nothing to choose from."""

from http import HTTPStatus

from ..conversations import Json
from ..door import RefusedError


def drop_empty_tools(request: Json) -> bool:
    if request.get("tools") not in ([], None):
        return False
    choice = request.get("tool_choice")
    kind = choice.get("type") if isinstance(choice, dict) else choice
    if kind in ("any", "tool"):  # Anthropic's spellings; vLLM refuses OpenAI's itself
        raise RefusedError(HTTPStatus.BAD_REQUEST, "`tool_choice` asks for a call, but `tools` holds no tool.")
    size = len(request)
    request.pop("tools", None)
    if kind == "auto":
        del request["tool_choice"]
    return len(request) < size
