"""A custom tool's grammar is shown to the model in the tool's description, and not enforced."""

from ..admitting.conversations import Json, objects


def with_grammar(description: str, syntax: object, definition: object) -> str:
    return f"{description}\n\nThe input must match this {syntax} grammar:\n{definition}".strip()


def describe_grammars(request: Json) -> bool:
    """For a vLLM that refuses such a tool as it reads the request. Codex's tool for patches is one."""
    tools = objects(request.get("tools"))
    tools += [member for tool in tools for member in objects(tool.get("tools"))]
    changed = False
    for tool in tools:
        wanted = tool.get("format")
        if tool.get("type") == "custom" and isinstance(wanted, dict) and wanted.get("type") == "grammar":
            description = str(tool.get("description") or "")
            tool["description"] = with_grammar(description, wanted.get("syntax"), wanted.get("definition"))
            del tool["format"]
            changed = True
    return changed
