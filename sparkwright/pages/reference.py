"""Prints docs/settings.md from the schema: `make docs`."""

import json

from sparkwright.settings import PREFIX, Settings

HEAD = """\
# Settings

<!-- Generated from sparkwright/settings.py by `make docs`. -->

Set them in the [inventory](deploy.md#the-inventory). `sparkwright settings` shows what each host ends up with.

| Setting | Default | Meaning |
|---|---|---|
"""


def _default(value: object) -> str:
    return "" if value is None else f"`{json.dumps(value)}`"


def page() -> str:
    rows = (
        f"| `{PREFIX}{name}` | {_default(field.default)} | {field.description} |\n"
        for name, field in Settings.model_fields.items()
    )
    return HEAD + "".join(rows)


if __name__ == "__main__":
    print(page(), end="")
