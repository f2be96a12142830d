"""Finds the grammar that the engine will compile for a request."""

import json
from copy import copy
from typing import Any, NamedTuple

from vllm.v1.structured_output import utils
from vllm.v1.structured_output.request import get_structured_output_key

from .. import installed
from ..replying.refusals import bad_request
from ..schemas.loosening import loosened
from ..schemas.tags import answer_schema

CHARACTERS = 1 << 20
NOUNS = {"JSON": "JSON schema", "REGEX": "regular expression", "STRUCTURAL_TAG": "tool schema or structural tag"}


class Grammar(NamedTuple):
    kind: str
    text: str
    schema: Any = None  # the whole JSON schema, of which the grammar holds what it can

    @property
    def noun(self) -> str:
        return NOUNS.get(self.kind, "grammar")


def grammar_of(params: Any) -> Grammar | None:
    """Also readies the request for xgrammar, as vLLM's own check would have."""
    if params.structured_outputs is None:
        return None
    wanted = params.structured_outputs = copy(params.structured_outputs)  # a request's prompts may share it
    schema = None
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
        try:
            schema = answer_schema(wanted)
        except ValueError:
            raise bad_request("The JSON schema is a text that is not JSON.") from None
        wanted.json = json.dumps(loosened(schema))
    kind, text = get_structured_output_key(wanted)
    return Grammar(kind.name, text, schema)


def replace_grammar(wanted: Any, ebnf: str) -> None:
    wanted.json = wanted.json_object = wanted.structural_tag = None
    wanted.grammar = ebnf
