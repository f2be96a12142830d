"""Resolves the part of Ansible's {{ }} that only fetches a value: variables, the environment, and `default`.

Jinja parses the text, but nothing is executed. A message never quotes the text, which may be a password.
"""

import os
from collections.abc import Callable
from functools import lru_cache

import jinja2
from jinja2 import nodes

from sparkwright.inventory.variables import Reference, Unresolved, Unset
from sparkwright.settings.values import Verbatim, misread, shown

ValueOf = Callable[[Reference], object]
BEYOND = (
    "the kit resolves only {{ variable }}, {{ lookup('env', 'NAME') }} and `| default(...)`. "
    "Write the value out, or put !unsafe before it if the braces are part of it"
)


class UnsetEnvironment(Unset):
    pass


def evaluate(text: str, value_of: ValueOf) -> object:
    """A text that is one expression keeps that value's type."""
    parts = [_value(part, value_of) for part in _parsed(text)]
    value = parts[0] if len(parts) == 1 else _joined(parts)
    return Verbatim(value) if isinstance(value, str) else value


@lru_cache(maxsize=256)
def _parsed(text: str) -> list[nodes.Expr]:
    try:
        body = jinja2.Environment(keep_trailing_newline=True).parse(text).body
    except (jinja2.TemplateSyntaxError, ValueError):
        raise Unresolved(BEYOND) from None
    if len(body) != 1 or not isinstance(body[0], nodes.Output):
        raise Unresolved(BEYOND)
    return body[0].nodes


def _value(node: nodes.Node, value_of: ValueOf) -> object:
    match node:
        case nodes.TemplateData(data=value) | nodes.Const(value=value):
            return value
        case nodes.Name() | nodes.Getattr() | nodes.Getitem():
            return value_of(_reference(node))
        case nodes.Concat(nodes=parts):
            return _joined([_value(part, value_of) for part in parts])
        case nodes.Call(
            node=nodes.Name(name="lookup"),
            args=[nodes.Const(value="env" | "ansible.builtin.env"), nodes.Const(value=str(name))],
            kwargs=[],
        ):
            if not name.isprintable() or not os.environ.get(name):
                raise UnsetEnvironment(f"the environment variable {shown(name)} is not set. Export it")
            return os.environ[name]
        case nodes.Filter(name="default" | "d", node=nodes.Expr() as first, args=[fallback, *flags], kwargs=[]):
            return _with_default(first, fallback, any(_value(flag, value_of) for flag in flags), value_of)
    raise Unresolved(BEYOND)


def _with_default(first: nodes.Node, fallback: nodes.Node, if_empty_too: bool, value_of: ValueOf) -> object:
    try:
        value = _value(first, value_of)
    except UnsetEnvironment:
        value = ""  # to Ansible it is set, and empty
    except Unset:
        return _value(fallback, value_of)
    return _value(fallback, value_of) if if_empty_too and not value else value


def _reference(node: nodes.Node) -> Reference:
    match node:
        case nodes.Name(name=name):
            return (name,)
        case nodes.Getattr(node=whole, attr=key) | nodes.Getitem(node=whole, arg=nodes.Const(value=key)):
            return (*_reference(whole), str(key))
    raise Unresolved(BEYOND)


def _joined(parts: list[object]) -> str:
    if remedy := misread([part for part in parts if not isinstance(part, str)]):
        raise Unresolved(remedy)
    return "".join("" if part is None else str(part) for part in parts)
