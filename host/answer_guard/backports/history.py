"""Lets vLLM render each tool call of a conversation's history, which the client will send again at every turn."""

import json

from pydantic_core import from_json

from ..conversations import Json, objects

CUSTOM_INPUT = "input"  # to the model, a custom tool is a function with this one parameter
BROKEN_INPUT = "INVALID_JSON"


def mend_history(conversation: list[Json]) -> bool:
    changes = []
    for message in conversation:
        changes.append(_custom_as_function(message))
        functions = objects([call.get("function") for call in objects(message.get("tool_calls"))])
        if message.get("type") == "function_call":
            functions.append(message)
        changes += [_mend_arguments(function) for function in functions]
        changes += [_mend_input(block) for block in objects(message.get("content")) if block.get("type") == "tool_use"]
    return any(changes)


def _custom_as_function(item: Json) -> bool:
    if item.get("type") == "custom_tool_call":
        item.update(type="function_call", arguments=json.dumps({CUSTOM_INPUT: item.pop("input", "")}))
        return True
    if item.get("type") == "custom_tool_call_output":
        item["type"] = "function_call_output"
        return True
    return False


def _mend_arguments(function: Json) -> bool:
    """vLLM decodes the arguments once. Broken text, encoded once more, reaches the template as it was."""
    arguments = function.get("arguments")
    if isinstance(arguments, str) and _is_json(arguments or "{}"):
        return False
    function["arguments"] = json.dumps(arguments)
    return True


def _mend_input(block: Json) -> bool:
    """Anthropic's API has only objects for arguments, so other text has to travel inside one."""
    given = block.get("input")
    if given is None or isinstance(given, dict):
        return False
    decoded = json.loads(given) if isinstance(given, str) and _is_json(given) else given
    block["input"] = decoded if isinstance(decoded, dict) else {BROKEN_INPUT: given}
    return True


def _is_json(text: str) -> bool:
    """Stricter than vLLM's decoder, which lets through half a surrogate pair that the tokenizer then fails on."""
    try:
        from_json(text.encode())
    except ValueError:
        return False
    return True
