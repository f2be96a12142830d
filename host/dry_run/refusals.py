"""Words what vLLM raises as a fault and its remedy."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from pydantic import ValidationError


def refuse(*lines: str) -> NoReturn:
    sys.exit("\n".join(f"sparkwright: {line}" for line in lines))


@contextmanager
def step(fault: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        refuse(f"{fault}: {one_line(error)}", remedy)


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)


def one_line(error: Exception) -> str:
    reason = error.errors()[0]["msg"].removeprefix("Value error, ") if isinstance(error, ValidationError) else error
    return " ".join(str(reason).split())[:200] or type(error).__name__
