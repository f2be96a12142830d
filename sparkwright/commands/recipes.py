import json
import sys
import textwrap
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from sparkwright.errors import BadInput
from sparkwright.table import Table

Recipes = dict[str, dict[str, Any]]
USUAL_INVENTORY = Path("inventory")
NOTES = {
    "size": "size",
    "nodes": "nodes",
    "speed": "published speed, in tokens a second",
    "builds_on": "builds on",
    "source": "source",
    "run": "run",
    "not_run": "not run",
    "file": "file",
}
LEGEND = """\
* is the default. Speeds are tokens a second for one stream. Other people published them, each
for their own work, and this kit has measured none. `sparkwright recipes NAME` gives the source."""


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Example: sparkwright recipes qwen3.8-fast. Choose one by setting spark_recipe."
    parser.add_argument("name", nargs="?", metavar="NAME", help="print this recipe's notes in place of the table")
    parser.add_argument("-i", "--inventory", type=Path, help="default: ./inventory, if there is one")
    parser.add_argument("--json", action="store_true", help="print {name: {about, file, settings, ...}}")


def run(args: Namespace) -> int:
    from sparkwright import inventory
    from sparkwright.inventory import catalogue
    from sparkwright.settings.recipes import bare

    if args.inventory and not args.inventory.exists():
        raise BadInput(f"{args.inventory}: no such inventory. Correct the path, or leave -i out.")
    folder = inventory.folder_of(args.inventory) if args.inventory else USUAL_INVENTORY
    if args.name:
        name = bare(args.name)
        recipe = catalogue.described(name, folder)
        print(json.dumps({name: recipe}, indent=2) if args.json else _notes(name, recipe))
        return 0
    found, mistakes = catalogue.read(folder)
    print(json.dumps(found, indent=2) if args.json else f"{_table(found)}\n\n{LEGEND}")
    for mistake in mistakes:
        print(mistake, file=sys.stderr)
    return BadInput.exit_status if mistakes else 0


def _table(recipes: Recipes) -> Table:
    rows = [
        [
            f"{name} *" if recipe["default"] else name,
            textwrap.shorten(recipe["purpose"] or recipe["about"], 40, placeholder="..."),
            *(str(recipe[key]) for key in ("size", "nodes", "speed")),
        ]
        for name, recipe in recipes.items()
    ]
    return Table(["Recipe", "Purpose", "Size", "Nodes", "Published speed"], rows, left=[0, 1])


def _notes(name: str, recipe: dict[str, Any]) -> str:
    title = f"{name} (the default)" if recipe["default"] else name
    model = recipe["settings"].get("spark_model", "the one that spark_model names")
    rows = [recipe["about"] or recipe["purpose"], f"model: {model}"]
    rows += [f"{label}: {recipe[key]}" for key, label in NOTES.items() if recipe[key]]
    wrapper = textwrap.TextWrapper(100, "  ", "    ", break_long_words=False, break_on_hyphens=False)
    return "\n".join([title, *(wrapper.fill(row) for row in rows if row)])
