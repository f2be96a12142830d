"""Prints docs/reference/settings.md from the schema: `make docs`."""

import json

from sparkwright.settings import PREFIX, Settings, recipes

HEAD = """\
# Settings

<!-- Generated from sparkwright/settings/ and the default recipe by `make docs`. -->

Set them in the [inventory](inventory.md). `sparkwright settings` shows what each host ends up with.
A default marked * is that of the recipe `qwen3.8`, and [another recipe](../recipes.md) has its own.

| Setting | Default | Meaning |
|---|---|---|
"""


def _default(name: str) -> str:
    (recipe,) = recipes.stack(recipes.DEFAULT)
    if name in recipe.values:
        return f"`{json.dumps(recipe.values[name])}` *"
    value = Settings.model_fields[name].default
    return "" if value is None else f"`{json.dumps(value)}`"


def page() -> str:
    rows = (
        f"| `{PREFIX}{name}` | {_default(name)} | {field.description} |\n"
        for name, field in Settings.model_fields.items()
    )
    return HEAD + "".join(rows)


if __name__ == "__main__":
    print(page(), end="")
