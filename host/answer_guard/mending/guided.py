"""vLLM once took constraints as `guided_json` and its kin. It now ignores those fields, which clients still send."""

import json
from contextlib import suppress

from ..admitting.conversations import Json
from ..replying.refusals import bad_request

RENAMED = {
    "guided_json": "json",
    "guided_regex": "regex",
    "guided_choice": "choice",
    "guided_grammar": "grammar",
    "structural_tag": "structural_tag",
}


def honour_guided_fields(path: str, request: Json) -> bool:
    fields = [field for field in RENAMED if request.get(field) is not None]
    if fields:
        if len(fields) > 1 or request.get("structured_outputs") or _has_format(request):
            raise bad_request(f"`{fields[0]}` stands beside another constraint on the answer. Send only one.")
        request["structured_outputs"] = {RENAMED[fields[0]]: request.pop(fields[0])}
    if path.endswith("/v1/messages") and request.get("structured_outputs"):
        _as_output_format(request)
        return True
    return bool(fields)


def _has_format(request: Json) -> bool:
    nested = [each.get("format") for each in map(request.get, ("text", "output_config")) if isinstance(each, dict)]
    return any(each not in (None, {"type": "text"}) for each in (request.get("response_format"), *nested))


def _as_output_format(request: Json) -> None:
    wanted, config = request.pop("structured_outputs"), request.get("output_config") or {}
    schema = wanted.get("json") if isinstance(wanted, dict) else None
    if isinstance(schema, str):
        with suppress(ValueError):
            schema = json.loads(schema)
    if not isinstance(schema, dict) or not isinstance(config, dict) or _has_format(request):
        raise bad_request(
            "This API holds an answer only to one JSON schema, in `output_config.format`. "
            "For a choice, a pattern or a grammar, use /v1/chat/completions."
        )
    request["output_config"] = config | {"format": {"type": "json_schema", "schema": schema}}
