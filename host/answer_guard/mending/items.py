"""Turns each item in the `input` of /v1/responses into one of the few kinds that vLLM can show the model."""

import json

from ..admitting.conversations import Json, objects
from ..replying.refusals import bad_request

# Custom tools are mended with the other calls of a history.
KNOWN = ("function_call", "function_call_output", "custom_tool_call", "custom_tool_call_output")
TOOL_SEARCH = ("tool_search_call", "tool_search_output", "additional_tools")
NOTES = ("mcp_list_tools", "mcp_approval_request", "mcp_approval_response", "current_time_reminder")
# Tools that OpenAI runs itself have their result in the call's own item.
HOSTED = ("web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "mcp_call")
RESULTS = ("results", "outputs", "output", "result", "error", "tools")
BOOKKEEPING = ("type", "id", "call_id", "status", "caller", "execution")
NOTHING_STORED = (
    "An `item_reference` names a stored item, and this server stores none. Send `store: false`, so that the client "
    "sends each item whole (in the Vercel AI SDK, `providerOptions: {openai: {store: false}}`), "
    "or use /v1/chat/completions."
)


def mend_items(request: Json, reads_tool_search: bool) -> bool:
    given = request.get("input")
    if not isinstance(given, list):
        return False
    left_alone = (*KNOWN, *(TOOL_SEARCH if reads_tool_search else ()))
    items = []
    for item in given:
        if not isinstance(item, dict) or item.get("type") in left_alone:
            items.append(item)
        elif item.get("type") == "additional_tools":
            request["tools"] = objects(request.get("tools")) + objects(item.get("tools"))
        else:
            items += _readable(item)
    request["input"] = items
    return items != given


def _readable(item: Json) -> list[Json]:
    kind = str(item.get("type") or ("item_reference" if "id" in item and "role" not in item else "message"))
    if kind == "message":
        return [_with_one_text(item) if item.get("role") == "assistant" else item]
    if kind == "reasoning":  # only the server that encrypted a thought can read it
        return [{"summary": []} | {field: value for field, value in item.items() if field != "encrypted_content"}]
    if kind == "agent_message":  # from another of Codex's agents
        return [{"role": "user", "content": [_in_clear(part) for part in objects(item.get("content"))]}]
    if kind == "item_reference":
        raise bad_request(NOTHING_STORED)
    if kind in NOTES:
        return [{"role": "user", "content": json.dumps({kind: _details(item)}, ensure_ascii=False)}]
    if kind in HOSTED:
        return [_as_call(kind, item), _as_result(item)]
    if kind.endswith("_call") or kind == "program":
        return [_as_call(kind, item)]
    if kind.endswith("_output"):
        return [_as_result(item)]
    raise bad_request(
        f"This server cannot use an input item of type `{kind}`. Send the conversation as messages, calls and outputs."
    )


def _with_one_text(message: Json) -> Json:
    """vLLM reads only the first part of what the model once said, and fails if that is no text."""
    parts = message.get("content")
    if not isinstance(parts, list) or (len(parts) == 1 and all("text" in part for part in objects(parts))):
        return message
    texts = [part.get("text") or part.get("refusal") or "" for part in objects(parts)]
    return {"role": "assistant", "content": "".join(map(str, texts))}


def _in_clear(part: Json) -> Json:
    """Only OpenAI's servers encrypt what one agent tells another, so here it is the model's own text."""
    if part.get("type") == "encrypted_content":
        return {"type": "input_text", "text": part.get("encrypted_content")}
    return part


def _as_call(kind: str, item: Json) -> Json:
    arguments = {field: value for field, value in _details(item).items() if field not in RESULTS}
    call = {"name": kind.removesuffix("_call"), "arguments": json.dumps(arguments, ensure_ascii=False)}
    return {"type": "function_call", "call_id": _call_id(item), **call}


def _as_result(item: Json) -> Json:
    results = {field: item[field] for field in RESULTS if item.get(field) is not None}
    output = results.get("output")
    if item["type"] == "image_generation_call":
        output = "An image was made."  # its result is megabytes of base64
    elif isinstance(output, dict) and output.get("image_url"):
        output = [{"type": "input_image", "image_url": output["image_url"], "detail": "auto"}]
    elif not isinstance(output, str):
        output = json.dumps(results or {"status": item.get("status")}, ensure_ascii=False)
    return {"type": "function_call_output", "call_id": _call_id(item), "output": output}


def _details(item: Json) -> Json:
    return {field: value for field, value in item.items() if field not in BOOKKEEPING and value is not None}


def _call_id(item: Json) -> object:
    return item.get("call_id") or item.get("id") or "call"
