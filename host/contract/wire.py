"""Turns the contract's types into JSON and back, for stored files and for calls between machines."""

import json
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import partial
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

T = TypeVar("T")
Json = dict[str, Any]


def dump(value: object) -> str:
    return json.dumps(value, default=vars, indent=1)


def parse(kind: type[T], content: Any) -> T:
    """Builds a `kind` from JSON. Fields that only other versions of the kit know are left out."""
    outer, inner = get_origin(kind) or kind, get_args(kind)
    if content is None:
        return content  # type: ignore[return-value]
    if type(None) in inner:
        content = parse(inner[0], content)
    elif outer is list:
        content = [parse(inner[0], each) for each in content]
    elif outer is dict and inner:
        content = {inner[0](key): parse(inner[1], each) for key, each in content.items()}
    elif is_dataclass(outer):
        kinds = get_type_hints(outer)
        if inner:  # as in News[Activation], whose `result` is an Activation
            kinds["result"] = inner[0]
        content = kind(**{name: parse(kinds[name], content[name]) for name in kinds if name in content})
    return content  # type: ignore[no-any-return]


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
