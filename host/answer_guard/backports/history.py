"""Lets vLLM render each tool call of a conversation's history, which the client will send again at every turn."""

import json

from pydantic_core import from_json

from ..admitting.conversations import Json, objects

CUSTOM_INPUT = "input"  # to the model, a custom tool is a function with this one parameter
BROKEN_INPUT = "INVALID_JSON"


def mend_history(conversation: list[Json], needs_objects: bool) -> bool:
    changes = []
    for message in conversation:
        changes.append(_custom_as_function(message))
        functions = objects([call.get("function") for call in objects(message.get("tool_calls"))])
        if message.get("type") == "function_call":
            functions.append(message)
        changes += map(_wrap_arguments if needs_objects else _mend_arguments, functions)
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


def _wrap_arguments(function: Json) -> bool:
    """For a vLLM that would show the model no arguments in place of any but an object."""
    arguments = function.get("arguments")
    if isinstance(arguments, str) and _is_json(arguments) and arguments.lstrip().startswith("{"):
        return False
    function["arguments"] = json.dumps(_as_object(arguments or {}))
    return True


def _mend_input(block: Json) -> bool:
    """Anthropic's API has only objects for arguments, so other text has to travel inside one."""
    given = block.get("input")
    if given is None or isinstance(given, dict):
        return False
    block["input"] = _as_object(given)
    return True


def _as_object(given: object) -> Json:
    decoded = json.loads(given) if isinstance(given, str) and _is_json(given) else given
    return decoded if isinstance(decoded, dict) else {BROKEN_INPUT: given}


def _is_json(text: str) -> bool:
    """Stricter than vLLM's decoder, which lets through half a surrogate pair that the tokenizer then fails on."""
    try:
        from_json(text.encode())
    except ValueError:
        return False
    return True
