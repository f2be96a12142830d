"""Finds the grammar that the engine will compile for a request."""

import json
import re
from typing import Any, NamedTuple

from vllm.v1.structured_output import utils
from vllm.v1.structured_output.request import get_structured_output_key

from .. import installed
from ..refusals import bad_request

CHARACTERS = 1 << 20
NOUNS = {"JSON": "JSON schema", "REGEX": "regular expression", "STRUCTURAL_TAG": "tool schema or structural tag"}
# xgrammar passes over these in silence, so the answer could break the schema.
UNENFORCED = ("uniqueItems", "contains", "minContains", "maxContains", "multipleOf")
LOOKAHEAD = re.compile(r"(?<!\\)\(\?[=!]")  # which later versions pass over too
NAMED_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions")
NOT_SCHEMAS = ("const", "enum", "default", "examples")


class Grammar(NamedTuple):
    kind: str
    text: str

    @property
    def noun(self) -> str:
        return NOUNS.get(self.kind, "grammar")


def grammar_of(params: Any) -> Grammar | None:
    """Also readies the request for xgrammar, as vLLM's own check would have."""
    wanted = params.structured_outputs
    if wanted is None:
        return None
    # The engine keeps the backend of its first request for good. After another, it could force nobody's tool call.
    wanted._backend = "xgrammar"
    kind, text = get_structured_output_key(wanted)
    if len(text) > CHARACTERS:
        raise bad_request(f"The schema or grammar is over this server's limit of {CHARACTERS:,} characters.")
    if wanted.choice is not None:
        wanted.grammar, wanted.choice = utils.choice_as_grammar(wanted.choice), None
    elif wanted.grammar and utils.grammar_is_likely_lark(wanted.grammar):
        if installed.vllm().reads_lark:
            return Grammar("LARK", text)
        wanted.grammar = utils.convert_lark_to_ebnf(wanted.grammar)
    elif wanted.json is not None:
        _check_keywords(json.loads(text))
    kind, text = get_structured_output_key(wanted)
    return Grammar(kind.name, text)


def _check_keywords(schema: object) -> None:
    if isinstance(schema, list):
        for item in schema:
            _check_keywords(item)
    elif isinstance(schema, dict):
        for keyword, value in schema.items():
            if keyword in UNENFORCED and value is not False:
                raise bad_request(
                    f"The grammar engine (xgrammar) cannot enforce `{keyword}`. Take it out of the schema."
                )
            if keyword == "pattern" and LOOKAHEAD.search(str(value)):
                raise bad_request("Lookahead is not supported by the grammar engine (xgrammar). Change the `pattern`.")
            if keyword in NAMED_SCHEMAS and isinstance(value, dict):
                _check_keywords(list(value.values()))
            elif keyword not in NOT_SCHEMAS:
                _check_keywords(value)
