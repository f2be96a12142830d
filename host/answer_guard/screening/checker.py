"""A program that checks answers against their schemas. A client's pattern can take any time, so it runs apart.

It reads `[schema, text]` as a line of JSON, and answers with a line that holds the fault, or an empty string.
"""

import json
import resource
import signal
import sys
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import regex  # unlike `re`, it knows JavaScript's \p{L} and (?<name>)
from jsonschema import Draft4Validator, Draft7Validator, Draft202012Validator, ValidationError, validators
from jsonschema.exceptions import best_match
from referencing import Registry

CPU_SECONDS = 3
MEMORY_BYTES = 2 << 30


def pattern(_validator: Any, wanted: str, value: object, _schema: object) -> Iterator[Any]:
    if isinstance(value, str) and not regex.search(wanted, value):
        yield ValidationError(f"{json.dumps(value)[:200]} does not match {wanted}")


def multiple_of(validator: Any, step: float, value: object, _schema: object) -> Iterator[Any]:
    """By the digits, since as floats 0.07 is no multiple of 0.01."""
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError(f"{value} is not a multiple of {step}")


DRAFTS = [
    validators.extend(draft, {"pattern": pattern, "multipleOf": multiple_of})
    for draft in (Draft202012Validator, Draft7Validator, Draft4Validator)
]


def validator_of(schema: Any) -> Any:
    """The draft goes by what the schema holds, as few name theirs. With an empty registry, no `$ref` is fetched."""
    if isinstance(schema, dict):
        schema.pop("$schema", None)
    draft = next((each for each in DRAFTS if each(each.META_SCHEMA).is_valid(schema)), DRAFTS[0])
    return draft(schema, registry=Registry())


def fault_in(schema: Any, text: str) -> str:
    try:
        answer = json.loads(text)
    except (ValueError, RecursionError):
        return "it is not JSON"
    try:
        error = best_match(validator_of(schema).iter_errors(answer))
    except Exception:
        return "the schema is not valid JSON Schema, or refers to something outside itself"
    return "" if error is None else f"at {error.json_path[:200]}, {error.message[-500:]} (`{error.validator}`)"


def main() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    for line in sys.stdin:
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)  # ends the process
        print(json.dumps(fault_in(*json.loads(line))), flush=True)


if __name__ == "__main__":
    main()
