"""Writes a call's arguments as JSON. The model writes each as bare text, and the tool's schema gives it its type."""

import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from vllm.tool_parsers.utils import coerce_to_schema_type, extract_types_from_schema

Schema = dict[str, Any]
CHOICES = ("anyOf", "oneOf", "allOf")


class Arguments:
    """Each method returns the next piece of the JSON, which is whole only after `close`."""

    def __init__(self, schema: object) -> None:
        self._root = schema
        self._objects = list(self._branches(schema))
        self._keys: list[str] = []
        self._types = ["string"]
        self._value: list[str] = []  # what has come of a value that is typed only at its end
        self._is_fresh = False

    def awaits(self, key: str) -> bool:
        return key not in self._keys and bool(self._declared(key))

    def begin(self, key: str) -> str:
        lead = self._end_value() + ", " if self._keys else "{"
        self._keys.append(key)
        self._types, self._value, self._is_fresh = self._types_of(key), [], True
        return f"{lead}{_json(key)}: " + ('"' if self._is_text else "")

    def extend(self, text: str) -> str:
        if text and self._is_fresh:
            text, self._is_fresh = text.removeprefix("\n"), False  # the line feed after the tag is layout
        if self._is_text:
            return _json(text)[1:-1]
        self._value.append(text)
        return ""

    def close(self) -> str:
        return self._end_value() + "}" if self._keys else "{}"

    @property
    def _is_text(self) -> bool:
        return self._types == ["string"]

    def _end_value(self) -> str:
        if self._is_text:
            return '"'
        text = "".join(self._value)
        try:
            return _json(coerce_to_schema_type(text, self._types))
        except RecursionError:
            return _json(text)

    def _declared(self, key: str) -> list[object]:
        named = [each.get("properties") for each in self._objects]
        return [properties[key] for properties in named if isinstance(properties, dict) and key in properties]

    def _types_of(self, key: str) -> list[str]:
        schemas = self._declared(key) or [each.get("additionalProperties") for each in self._objects]
        branches = [branch for schema in schemas for branch in self._branches(schema)]
        typed = [{"enum": [branch["const"]]} if "const" in branch else branch for branch in branches]
        return list(extract_types_from_schema({"anyOf": [each for each in typed if "type" in each or "enum" in each]}))

    def _branches(self, schema: object) -> Iterator[Schema]:
        """The schema, and each that it refers to or chooses from. vLLM's own parser follows no `$ref`."""
        waiting, seen = [schema], set()
        while waiting:
            branch = waiting.pop()
            if not isinstance(branch, dict) or id(branch) in seen:
                continue
            seen.add(id(branch))
            yield {keyword: value for keyword, value in branch.items() if keyword not in CHOICES}
            waiting.append(self._target(branch.get("$ref")))
            waiting += [
                each for keyword in CHOICES if isinstance(branch.get(keyword), list) for each in branch[keyword]
            ]

    def _target(self, reference: object) -> object:
        if not isinstance(reference, str) or not reference.startswith("#"):
            return None
        found = self._root
        for step in unquote(reference).split("/")[1:]:
            members = {str(place): each for place, each in enumerate(found)} if isinstance(found, list) else found
            found = members.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(members, dict) else None
        return found


def _json(value: object) -> str:
    """Half a surrogate pair stays an escape, since no reply could hold it."""
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()
