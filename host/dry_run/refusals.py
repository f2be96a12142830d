"""Turns vLLM's exceptions into messages with a cause and a remedy."""

import sys
import traceback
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
        if _is_a_damaged_module(error):
            raise  # after a crash, the host reads the whole runtime and repairs it
        refuse(f"{fault}: {one_line(error)}", remedy)


def _is_a_damaged_module(error: Exception) -> bool:
    raised_in = traceback.extract_tb(error.__traceback__)[-1].filename
    return isinstance(error, SyntaxError) or raised_in == "<frozen importlib._bootstrap_external>"


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)


def one_line(error: Exception) -> str:
    reason = _first_fault(error) if isinstance(error, ValidationError) else str(error)
    return " ".join(reason.split())[:200] or type(error).__name__


def _first_fault(error: ValidationError) -> str:
    """vLLM's own messages name their field, and pydantic's do not."""
    fault = error.errors()[0]
    if fault["type"] == "value_error" or not fault["loc"]:
        return fault["msg"].removeprefix("Value error, ")
    return f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}"
