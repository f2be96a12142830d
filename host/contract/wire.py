"""Turns the contract's types into JSON and back, for stored files and for calls between machines."""

import json
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import cache, partial
from types import NoneType
from typing import Any, Literal, TypeVar, cast, get_args, get_origin, get_type_hints

T = TypeVar("T")
Json = dict[str, Any]


def dump(value: object) -> str:
    return json.dumps(value, default=vars, indent=1)


def parse(kind: type[T], content: Any) -> T:
    """Builds a `kind` from JSON, or raises TypeError or ValueError.

    Fields that only other versions of the kit know are left out, and a Literal may be any word of theirs.
    """
    return cast(T, _parse(kind, content))


def _parse(kind: Any, content: Any) -> object:
    outer, inner = get_origin(kind) or kind, get_args(kind)
    if kind in (Any, NoneType):
        return content
    if NoneType in inner:
        return None if content is None else _parse(inner[0], content)
    if type(content) not in _json_types(outer):
        raise TypeError(f"found {type(content).__name__} in place of {outer.__name__}")
    if outer is list:
        return [_parse(inner[0], each) for each in content]
    if outer is dict and inner:
        return {inner[0](key): _parse(inner[1], each) for key, each in content.items()}
    if is_dataclass(outer):
        return kind(**{name: _parse(each, content[name]) for name, each in _fields(kind).items() if name in content})
    return content


def _json_types(kind: Any) -> tuple[Any, ...]:
    if is_dataclass(kind):
        return (dict,)
    return {Literal: (str,), float: (float, int)}.get(kind, (kind,))


@cache
def _fields(kind: Any) -> dict[str, Any]:
    kinds = get_type_hints(get_origin(kind) or kind)
    if inner := get_args(kind):  # as in News[Activation], whose `result` is an Activation
        kinds["result"] = inner[0] | None
    return kinds


class Caller:
    """Stands for the other machine's side of a protocol. Each method sends its name and its keyword arguments."""

    def __init__(self, protocol: type, send: Callable[[str, Json], Any]) -> None:
        self._protocol, self._send = protocol, send

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return partial(self._call, name)

    def _call(self, method: str, /, **arguments: object) -> Any:
        return parse(get_type_hints(getattr(self._protocol, method))["return"], self._send(method, arguments))


def answer(protocol: type, answers: object, method: str, arguments: Json) -> object:
    """Runs what a `Caller` sent."""
    kinds = get_type_hints(getattr(protocol, method))
    return getattr(answers, method)(**{name: parse(kinds[name], value) for name, value in arguments.items()})
