"""Which parts of a finished response must follow which schema."""

import json
from typing import Any, NamedTuple

from ..calls.reading import Reading
from ..exchange import Exchange
from ..replying.refusals import bad_request
from .tags import answer_schema

ANSWER = "The model's answer"


class Promise(NamedTuple):
    subject: str
    schema: Any
    text: str


def promises(exchange: Exchange, schema: Any, text: str, thought_end: str) -> list[Promise]:
    """`schema` is the one that the request's grammar was made from, if that is a JSON schema."""
    offer = exchange.offer
    if offer is None:
        answer = _answer_in(text, thought_end) if schema is not None else None
        return [] if answer is None else [Promise(ANSWER, schema, answer)]
    reading = Reading(offer, thinking=exchange.starts_in_thought, call_begun=exchange.call_begun)
    parts = reading.read(text, last=True, ended_turn=True)
    if offer.demanded and not (parts.calls and parts.calls[0].name in offer.demanded):
        raise bad_request("The model did not make the call that `tool_choice` demands. Try again.")
    if not parts.calls and (schema := answer_schema(offer.answer_format)) is not None:
        return [Promise(ANSWER, schema, parts.content)]
    return [
        Promise(f"The model's call of `{call.name}`", offer.schemas[call.name], call.arguments)
        for call in parts.calls
        if call.name in offer.held
    ]


def _answer_in(text: str, thought_end: str) -> str | None:
    """The grammar binds from the end of the thought. None where that cannot be found, as with no such tag."""
    try:
        json.loads(text)
    except ValueError:
        return text.partition(thought_end)[2] if thought_end and thought_end in text else None
    return text
