import json
import sys
import textwrap
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from sparkwright.errors import BadInput

USUAL_INVENTORY = Path("inventory")
ROWS = {"builds_on": "builds on", "source": "source", "run": "run", "not_run": "not run", "file": "file"}


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Example: sparkwright recipes --json. Choose one by setting spark_recipe."
    parser.add_argument("-i", "--inventory", type=Path, help="default: ./inventory, if there is one")
    parser.add_argument("--json", action="store_true", help="print {name: {about, file, settings, ...}}")


def run(args: Namespace) -> int:
    from sparkwright import inventory
    from sparkwright.inventory import catalogue

    if args.inventory and not args.inventory.exists():
        raise BadInput(f"{args.inventory}: no such inventory. Correct the path, or leave -i out.")
    folder = inventory.folder_of(args.inventory) if args.inventory else USUAL_INVENTORY
    found, mistakes = catalogue.read(folder)
    print(json.dumps(found, indent=2) if args.json else "\n\n".join(_as_text(*each) for each in found.items()))
    for mistake in mistakes:
        print(mistake, file=sys.stderr)
    return BadInput.exit_status if mistakes else 0


def _as_text(name: str, recipe: dict[str, Any]) -> str:
    title = f"{name} (the default)" if recipe["default"] else name
    rows = [recipe["about"], f"model: {recipe['settings'].get('spark_model', 'the one that spark_model names')}"]
    rows += [f"{label}: {recipe[key]}" for key, label in ROWS.items() if recipe[key]]
    wrapper = textwrap.TextWrapper(100, "  ", "    ", break_long_words=False, break_on_hyphens=False)
    return "\n".join([title, *(wrapper.fill(row) for row in rows if row)])
