"""Checks what a measurement saved against the shape that it should have."""

from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from sparkwright.errors import BadInput

T = TypeVar("T")


def parse(shape: type[T], text: str, place: str, remedy: str) -> T:
    """`text` is JSON, from the file or line that `place` names."""
    try:
        return TypeAdapter(shape).validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
    if first["loc"] == ("format",) and isinstance(first["input"], int):
        raise BadInput(f"{place}: it has format {first['input']}, which this version does not read. Upgrade the kit.")
    fault = f"{'.'.join(map(str, first['loc']))}: {first['msg']}" if first["loc"] else "not a whole JSON object"
    raise BadInput(f"{place}: {fault}. {remedy}.")
