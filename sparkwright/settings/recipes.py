"""Finds and reads recipes: files of settings for one model, which lie under the inventory's."""

import difflib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from sparkwright import KIT
from sparkwright.errors import BadInput

from . import yaml_file
from .values import Located, misread, shown

PREFIX = "spark_"
DEFAULT = "qwen3.8"
SHIPPED = KIT / "files/recipes"
SUFFIXES = (".yml", ".yaml")
NOTES = ("purpose", "size", "speed", "about", "source", "run", "not_run")
NOT_IN_A_RECIPE = {
    f"{PREFIX}recipe": "write builds_on to start from another recipe",
    f"{PREFIX}cluster": "it says which hosts belong together. Set it in the inventory",
    f"{PREFIX}also_serve": "a recipe describes one server. Set it in the inventory",
}


@dataclass(frozen=True)
class Recipe:
    name: str
    path: Path
    notes: dict[str, str]
    nodes: int | None  # how many Sparks it needs. Unset: as many as the recipe below it
    builds_on: str | None
    builds_on_line: str
    lines: Located  # its settings, by their names in an inventory

    @property
    def shipped(self) -> bool:
        return self.path.parent == SHIPPED

    @property
    def values(self) -> dict[str, object]:
        return {name.removeprefix(PREFIX): value for name, value in self.lines.items()}


def available(inventory: Path | None) -> dict[str, Path]:
    """Each recipe's file. The inventory's own wins over a shipped one of the same name."""
    folders = [SHIPPED, inventory / "recipes"] if inventory else [SHIPPED]
    return {path.stem: path for folder in folders for path in sorted(folder.glob("[!.]*")) if path.suffix in SUFFIXES}


def stack(name: object, inventory: Path | None = None, where: str = f"{PREFIX}recipe") -> list[Recipe]:
    """The recipes that this one builds on, lowest first, and then itself. `where` begins the message of a mistake."""
    found = [_find(DEFAULT if name is None else name, inventory, where)]
    while (above := found[0]).builds_on:
        only_shipped = above.shipped or above.builds_on == above.name
        below = _find(above.builds_on, None if only_shipped else inventory, above.builds_on_line)
        if below in found:
            raise BadInput(
                f"{above.builds_on_line}: {below.name} builds on {above.name} in turn. Name a shipped recipe."
            )
        found.insert(0, below)
    return found


def nodes_for(stack: list[Recipe]) -> int:
    return next((recipe.nodes for recipe in reversed(stack) if recipe.nodes), 1)


def _find(name: object, inventory: Path | None, where: str) -> Recipe:
    files = available(inventory)
    wanted = bare(name)
    if wanted not in files:
        close = difflib.get_close_matches(wanted.lower(), files, n=1)
        remedy = f"Did you mean {close[0]}?" if close else "Write yours as recipes/NAME.yml in the inventory."
        raise BadInput(f"{where}: no such recipe. There are: {', '.join(files)}. {remedy}")
    path = files[wanted]
    return _read_shipped(path) if path.parent == SHIPPED else _read(path, DEFAULT)


def bare(name: object) -> str:
    """A recipe may be named by its file, too."""
    return str(name).strip().removeprefix("recipes/").removesuffix(".yml").removesuffix(".yaml")


@cache
def _read_shipped(path: Path) -> Recipe:
    return _read(path, None)


def _read(path: Path, usual_base: str | None) -> Recipe:
    document, lines = yaml_file.read(path), Located()
    if not document:
        raise BadInput(f"{path}: this recipe is empty. Write builds_on or a setting in it, or remove it.")
    for key, value in document.items():
        if remedy := _mistake(key, value):
            raise BadInput(f"{document.where[key]}: {shown(key)}: {remedy}.")
        if key.startswith(PREFIX) and value is not None:
            lines[key], lines.where[key] = value, document.where[key]
    notes = {key: (document.get(key) or "").strip() for key in NOTES}
    builds_on = bare(document["builds_on"]) if document.get("builds_on") else usual_base
    builds_on_line = f"{document.where.get('builds_on', path)}: builds_on"
    return Recipe(path.stem, path, notes, document.get("nodes"), builds_on, builds_on_line, lines)


def _mistake(key: str, value: object) -> str | None:
    if key.startswith(PREFIX):
        return NOT_IN_A_RECIPE.get(key) or misread(value)
    if key == "format":
        return None if str(value) == "1" else "this kit reads format 1. Upgrade it, or write 1"
    if key == "nodes":
        is_a_count = isinstance(value, int) and not isinstance(value, bool) and value > 0
        return None if is_a_count or value is None else "write how many Sparks it needs, such as 2"
    if key in (*NOTES, "builds_on"):
        return None if isinstance(value, str | None) else "write it as text, in quotes"
    return f"a recipe holds only settings that start with {PREFIX}, and format, builds_on, nodes, {', '.join(NOTES)}"
