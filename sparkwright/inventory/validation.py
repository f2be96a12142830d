"""Turns a host's raw variables into Settings, or into one message for each mistake."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from sparkwright.errors import BadInput
from sparkwright.inventory import contradictions
from sparkwright.inventory.yaml_file import Tagged
from sparkwright.settings import PREFIX, Settings


@dataclass(frozen=True)
class Variable:
    value: object
    where: str


def to_settings(variables: Mapping[str, Variable], folder: Path, to_deploy: bool = True) -> Settings:
    """Settings that contradict each other stop only a deploy, so that a host can still be looked at and rolled back."""
    ours = {
        name.removeprefix(PREFIX): variable
        for name, variable in variables.items()
        if name.lower().replace("-", "_").startswith(PREFIX)
    }
    mistakes = [(name, remedy) for name, variable in ours.items() if (remedy := ansible_only(variable.value))]
    if not mistakes:
        values = {name: v.value for name, v in ours.items() if v.value is not None or name not in Settings.model_fields}
        try:
            settings = Settings.model_validate(values, context={"folder": folder})
            mistakes = list(contradictions.find(settings, folder)) if to_deploy else []
        except ValidationError as error:
            mistakes = [_reword(details) for details in error.errors()]
    if mistakes:
        lines = (
            f"{ours[name].where if name in ours else folder}: {name if name in variables else PREFIX + name}: {remedy}."
            for name, remedy in dict(mistakes).items()
        )
        raise BadInput("\n".join(lines))
    return settings


def ansible_only(value: object) -> str | None:
    if isinstance(value, Tagged):
        return f"{value} values are not supported. Write the value out, in a file that you keep private"
    if isinstance(value, str) and "{{" in value:
        return "{{ }} is not expanded. Write the value out"
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return next(filter(None, map(ansible_only, inner)), None)


def _reword(details: ErrorDetails) -> tuple[str, str]:
    """Never repeats the value, which may be a secret."""
    name, *inside = map(str, details["loc"])
    if details["type"] == "extra_forbidden":
        bare = name.lower().replace("-", "_").removeprefix(PREFIX)
        close = difflib.get_close_matches(bare, Settings.model_fields, n=1)
        return name, "no such setting. " + (f"Did you mean {PREFIX}{close[0]}" if close else "See docs/settings.md")
    if details["type"] == "string_type" and isinstance(details["input"], int | float):
        return name, "this was read as a number or a boolean. Write it in full, in quotes"
    part = f"in {inside[0]}, " if inside and not inside[0].isdigit() and name != "thinking_budget" else ""
    return name, part + details["msg"].removeprefix("Value error, ").replace("Input should be", "it must be", 1)
