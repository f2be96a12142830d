"""The grammar of a response that may call tools, as a structural tag for xgrammar."""

import json
import re
from typing import Any

from vllm.v1.structured_output import utils

from .. import installed
from ..calls.marks import FUNCTION_END, TOOL_CALL, TOOL_CALL_END
from ..calls.offer import Offer
from .loosening import loosened

Format = dict[str, Any]

TRIGGER = f"{TOOL_CALL}\n<function="
RULE_OF_THE_TAG = re.compile(rf'^(\w+) ::= \(\("{TOOL_CALL}"\)\)$', re.MULTILINE)
# The model writes this after its thought, and only then chooses between a call and an answer.
BLANK_LINE = {"type": "regex", "pattern": r"\n{0,2}"}
ANY_PARAMETERS = {
    "type": "star",
    "content": {"type": "tag", "begin": "<parameter=", "content": {"type": "any_text"}, "end": "</parameter>\n"},
}


def structural_tag(offer: Offer) -> str:
    whole: Format
    if offer.demanded:
        whole = _sequence(BLANK_LINE, _only_calls(offer, offer.demanded))
    elif offer.answer_format is None:
        tags = [_call(offer, name, TOOL_CALL) for name in offer.schemas]
        whole = {"type": "triggered_tags", "triggers": [TRIGGER], "tags": tags, "stop_after_first": offer.is_single}
    else:
        calls = [_only_calls(offer, list(offer.schemas))] if offer.schemas else []
        whole = _sequence(BLANK_LINE, {"type": "or", "elements": [*calls, _answer(offer.answer_format)]})
    return json.dumps({"type": "structural_tag", "format": whole})


def with_call_token(ebnf: str, token: int) -> str:
    """Only the tag's own token begins a call, or any `<` would bind the model to one. The examiner lacks that token."""
    return RULE_OF_THE_TAG.sub(rf"\1 ::= Token({token})", ebnf)


def answer_schema(wanted: Any) -> Any:
    """The JSON schema in vLLM's StructuredOutputsParams, or None if they ask for something else."""
    if wanted is None or wanted.json is None:
        return {"type": "object"} if wanted and wanted.json_object else None
    return json.loads(wanted.json) if isinstance(wanted.json, str) else wanted.json


def _sequence(*elements: Format) -> Format:
    return {"type": "sequence", "elements": elements}


def _only_calls(offer: Offer, names: list[str]) -> Format:
    functions = {"type": "or", "elements": [_call(offer, name) for name in names]}
    call = _sequence({"type": "const_string", "value": TOOL_CALL}, functions)
    return (
        call if offer.is_single else {"type": "plus", "content": _sequence(call, {"type": "regex", "pattern": r"\n?"})}
    )


def _call(offer: Offer, name: str, lead: str = "") -> Format:
    """vLLM's own tag wants two line feeds in a call with no arguments, where the model writes one."""
    parameters: Format = ANY_PARAMETERS
    if name in offer.held:
        parameters = {"type": "json_schema", "json_schema": loosened(offer.schemas[name]), "style": "qwen_xml"}
    end = f"{FUNCTION_END}\n{TOOL_CALL_END}"
    return {"type": "tag", "begin": f"{lead}\n<function={name}>\n", "content": parameters, "end": end}


def _answer(wanted: Any) -> Format:
    if (schema := answer_schema(wanted)) is not None:
        return {"type": "json_schema", "json_schema": loosened(schema)}
    if wanted.regex is not None:
        return {"type": "regex", "pattern": wanted.regex}
    if wanted.choice is not None:
        return {"type": "or", "elements": [{"type": "const_string", "value": each} for each in wanted.choice]}
    if wanted.grammar is not None:
        if not utils.grammar_is_likely_lark(wanted.grammar):
            return {"type": "grammar", "grammar": wanted.grammar}
        if installed.vllm().reads_lark:
            return {"type": "grammar", "grammar": wanted.grammar, "syntax": "lark"}
        return {"type": "grammar", "grammar": utils.convert_lark_to_ebnf(wanted.grammar)}
    tag = json.loads(wanted.structural_tag)
    if "structures" not in tag:
        return dict(tag["format"])
    tags = [
        {"type": "tag", "begin": each["begin"], "end": each["end"]}
        | {"content": {"type": "json_schema", "json_schema": each["schema"]}}
        for each in tag["structures"]
    ]
    return {"type": "triggered_tags", "triggers": tag["triggers"], "tags": tags}
