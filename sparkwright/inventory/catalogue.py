"""The recipes that an inventory can choose from, each with the settings that it comes to."""

from pathlib import Path
from typing import Any

from sparkwright.errors import BadInput
from sparkwright.inventory import validation
from sparkwright.settings import recipes


def read(folder: Path) -> tuple[dict[str, dict[str, Any]], list[str]]:
    """The recipes, with the default first, and what is wrong with those that cannot be read."""
    found, mistakes = {}, []
    for name in sorted(recipes.available(folder), key=lambda name: name != recipes.DEFAULT):
        try:
            found[name] = described(name, folder)
        except BadInput as error:
            mistakes.append(str(error))
    return found, list(dict.fromkeys(mistakes))


def described(name: str, folder: Path) -> dict[str, Any]:
    stack = recipes.stack(name, folder, name)
    recipe = stack[-1]
    return recipe.notes | {
        "nodes": recipes.nodes_for(stack),
        "default": name == recipes.DEFAULT,
        "shipped": recipe.shipped,
        "builds_on": recipe.builds_on,
        "file": str(recipe.path),
        "settings": validation.of_recipe(stack, folder),
    }
