"""Turns a host's raw variables into Settings, or into one message for each mistake."""

import difflib
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from sparkwright.errors import BadInput
from sparkwright.inventory import contradictions, strays
from sparkwright.inventory.variables import COMMAND_LINE, Variable, Variables
from sparkwright.purpose import Purpose
from sparkwright.settings import PREFIX, Settings, recipes
from sparkwright.settings.values import misread, shown

RECIPE = f"{PREFIX}recipe"


def to_settings(written: Variables, folder: Path, purpose: Purpose) -> tuple[Settings, dict[str, str]]:
    """The settings, and the file and line of each variable that the user wrote, in the inventory or in a recipe."""
    where = {name: written.where(name) for name in written}
    variables = {name: written.get(name) for name in written if _is_claimed(name, where[name])}
    chosen = variables.get(RECIPE, Variable(None, str(folder)))
    try:
        if remedy := misread(chosen.value):
            raise BadInput(f"{chosen.where}: {RECIPE}: {remedy}.")
        stack = recipes.stack(chosen.value, folder, f"{chosen.where}: {PREFIX}recipe")
        if own := [recipe for recipe in stack if not recipe.shipped]:
            of_recipe(stack, folder)
        where = {name: line for recipe in own for name, line in recipe.lines.where.items()} | where
        return _validated(variables, folder, purpose, where, chosen.where), where
    except BadInput as error:
        if purpose is not Purpose.RESCUE:
            raise
        print(*(f"{line} Going on without it." for line in str(error).splitlines()), sep="\n", file=sys.stderr)
    with suppress(KeyError, ValidationError):  # the cluster says which node takes the orders
        return Settings.model_validate({"cluster": variables[f"{PREFIX}cluster"].value}), where
    return Settings(), where


def of_recipe(stack: list[recipes.Recipe], folder: Path) -> dict[str, Any]:
    """What a recipe and those below it set, with secrets masked. Raises for a mistake in any of them."""
    stated = {name: line for recipe in stack for name, line in recipe.lines.where.items()}
    values = {"recipe": stack[-1].name}
    if f"{PREFIX}model" not in stated:
        values["model"] = "left/to-the-inventory"
    try:
        settings = Settings.model_validate(values, context={"folder": folder})
    except ValidationError as error:
        raise refusal(dict(map(_reword, error.errors(include_url=False))), stated, str(stack[-1].path)) from None
    return {name: value for name, value in settings.public().items() if name in stated}


def _validated(
    variables: Mapping[str, Variable], folder: Path, purpose: Purpose, where: Mapping[str, str], elsewhere: str
) -> Settings:
    ours = {name.removeprefix(PREFIX): variable.value for name, variable in variables.items()}
    mistakes = {name: remedy for name, value in ours.items() if (remedy := misread(value))}
    values = {name: value for name, value in ours.items() if name not in mistakes}
    try:
        settings = Settings.model_validate(values, context={"folder": folder})
        if purpose is Purpose.DEPLOY and not mistakes:
            mistakes = dict(contradictions.find(settings, folder))
    except ValidationError as error:
        mistakes = dict(map(_reword, error.errors(include_url=False))) | mistakes
    if mistakes:
        raise refusal(mistakes, where, elsewhere)
    return settings


def _is_claimed(name: str, where: str) -> bool:
    """A setting, or what can only be a slip for one. The owner's own variables may have our prefix too."""
    return strays.has_our_prefix(name) and (where == COMMAND_LINE or not strays.is_the_owners(name))


def refusal(mistakes: Mapping[str, str], where: Mapping[str, str], elsewhere: str) -> BadInput:
    lines = []
    for name, remedy in mistakes.items():
        spelt = name if name in where and strays.has_our_prefix(name) else PREFIX + name
        lines.append(f"{where.get(spelt, elsewhere)}: {shown(spelt)}: {remedy}.")
    return BadInput("\n".join(lines))


def _reword(details: ErrorDetails) -> tuple[str, str]:
    """Never repeats the value, which may be a secret."""
    name, *inside = map(str, details["loc"])
    if details["type"] == "extra_forbidden":
        bare = shown(name).lower().replace("-", "_").removeprefix(PREFIX)
        close = difflib.get_close_matches(bare, Settings.model_fields, n=1)
        remedy = f"Did you mean {PREFIX}{close[0]}" if close else "See docs/reference/settings.md"
        return name, f"no such setting. {remedy}"
    if details["type"] == "missing":
        return name, "this recipe leaves it to you. Set it in the inventory"
    if details["type"] == "string_type" and isinstance(details["input"], int | float):
        return name, "this was read as a number or a boolean. Write it in full, in quotes"
    part = f"in {shown(inside[0])}, " if inside and not inside[0].isdigit() and name != "thinking_budget" else ""
    return name, part + details["msg"].removeprefix("Value error, ").replace("Input should be", "it must be", 1)
