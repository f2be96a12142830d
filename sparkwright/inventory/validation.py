"""Turns a host's raw variables into Settings, or into one message for each mistake."""

import difflib
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from sparkwright.errors import BadInput
from sparkwright.inventory import contradictions
from sparkwright.inventory.yaml_file import Disguised, Tagged, shown
from sparkwright.purpose import Purpose
from sparkwright.settings import PREFIX, Settings

NEEDED_IN_A_RESCUE = ("cluster",)  # it says which node takes the orders


@dataclass(frozen=True)
class Variable:
    value: object
    where: str


def to_settings(variables: Mapping[str, Variable], folder: Path, purpose: Purpose) -> Settings:
    ours = {
        name.removeprefix(PREFIX): variable
        for name, variable in variables.items()
        if name.lower().replace("-", "_").startswith(PREFIX)
    }
    mistakes = {name: remedy for name, variable in ours.items() if (remedy := misread(variable.value))}
    values = {
        name: variable.value
        for name, variable in ours.items()
        if name not in mistakes and (variable.value is not None or name not in Settings.model_fields)
    }
    try:
        settings = Settings.model_validate(values, context={"folder": folder})
        if purpose is Purpose.DEPLOY and not mistakes:
            mistakes = dict(contradictions.find(settings, folder))
    except ValidationError as error:
        mistakes |= dict(map(_reword, error.errors(include_url=False)))
    if not mistakes:
        return settings
    lines = []
    for name, remedy in mistakes.items():
        where = ours[name].where if name in ours else folder
        spelt = name if name in variables else PREFIX + name
        lines.append(f"{where}: {shown(spelt)}: {remedy}.")
    if purpose is not Purpose.RESCUE:
        raise BadInput("\n".join(lines))
    print(*(f"{line} Going on without it." for line in lines), sep="\n", file=sys.stderr)
    needed = {name: value for name, value in values.items() if name in NEEDED_IN_A_RESCUE and name not in mistakes}
    return Settings.model_validate(needed)


def misread(value: object) -> str | None:
    """The remedy for a value that we would not read as it was meant."""
    if isinstance(value, Tagged):
        if value in ("!vault", "!unsafe"):
            return f"{value} values are not supported. Write the value out, in a file that you keep private"
        return "YAML reads a leading ! as a tag. Write the value in quotes"
    if isinstance(value, Disguised):
        return "YAML reads a number with a leading 0 or a colon as another number. Write it plainly, or in quotes"
    if isinstance(value, str) and "{{" in value:
        return "{{ }} is not expanded. Write the value out"
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return next(filter(None, map(misread, inner)), None)


def _reword(details: ErrorDetails) -> tuple[str, str]:
    """Never repeats the value, which may be a secret."""
    name, *inside = map(str, details["loc"])
    if details["type"] == "extra_forbidden":
        bare = shown(name).lower().replace("-", "_").removeprefix(PREFIX)
        close = difflib.get_close_matches(bare, Settings.model_fields, n=1)
        return name, "no such setting. " + (f"Did you mean {PREFIX}{close[0]}" if close else "See docs/settings.md")
    if details["type"] == "string_type" and isinstance(details["input"], int | float):
        return name, "this was read as a number or a boolean. Write it in full, in quotes"
    part = f"in {shown(inside[0])}, " if inside and not inside[0].isdigit() and name != "thinking_budget" else ""
    return name, part + details["msg"].removeprefix("Value error, ").replace("Input should be", "it must be", 1)
