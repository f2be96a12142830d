"""Writes a winner into the inventory as a recipe, and selects it for its host."""

import json
import re
import shutil
from itertools import count
from pathlib import Path

import yaml

from checks.outcome import Json
from sparkwright import inventory
from sparkwright.errors import BadInput, Failure
from sparkwright.inventory.sources import YAML_SUFFIXES
from sparkwright.inventory.target import Target
from sparkwright.settings import OUTSIDE_A_RELEASE, Settings, recipes

from . import report as wording
from .search import Changes

BOM = "\N{ZERO WIDTH NO-BREAK SPACE}"


def write(target: Target, report: Json) -> Json:
    """Never over another recipe, since the incumbent's may be an earlier winner. Returns the report's `recipe`."""
    changes, taken = report["winner"]["changes"], recipes.available(target.folder)
    stem = re.sub(r"[^A-Za-z0-9]+", "-", f"tuned-{target.listed_as}-{Path(report['workload']['name']).stem}").strip("-")
    name = next(name for number in count(1) if (name := stem + f"-{number}" * (number > 1)) not in taken)
    figures = [f"{wording.title(report)}, on {report['at']}", *str(wording.table(report)).splitlines()]
    comment = "".join(f"# {_printable(line)}\n" for line in [*figures, wording.LEGEND, report["verdict"]])
    about = _printable(f"What `sparkwright tune` found for {wording.title(report)}.")
    content = {"format": 1, "about": about, "builds_on": target.settings.recipe, **changes}
    path = target.folder / "recipes" / f"{name}.yml"
    _replace(path, (comment + _as_yaml(content)).encode())
    overruled = {each: target.where[each] for each in changes if _is_in_the_inventory(target, each)}
    lines = _as_yaml({"spark_recipe": name} | {each: changes[each] for each in overruled}).splitlines()
    return {
        "name": name,
        "file": str(path),
        "select_in": str(_own_file(target)),
        "lines": lines,
        "overruled": overruled,
    }


def select(source: Path, target: Target, recipe: Json, wanted: Settings) -> None:
    """Edits the host's own variables, and puts them back unless the inventory then gives the winner's settings."""
    path = Path(recipe["select_in"]).resolve()
    try:
        before = path.read_bytes() if path.exists() else None
        edited = _with_lines((before or b"").decode(), recipe["lines"])
    except (OSError, ValueError, yaml.YAMLError):
        raise Failure(f"{path} is not plain YAML that the kit can edit. Add the lines yourself, and deploy.") from None
    _replace(path, edited.encode())
    try:
        (found,) = (each.settings for each in inventory.load(source) if each.name == target.name)
        if found.public(OUTSIDE_A_RELEASE) != wanted.public(OUTSIDE_A_RELEASE) | {"spark_recipe": recipe["name"]}:
            raise BadInput("Something else in the inventory wins over the recipe.")
    except BadInput as error:
        if before is None:
            path.unlink()
        else:
            _replace(path, before)
        raise Failure(f"{error}\n{path} is as it was. Select the recipe yourself, and deploy.") from None


def _with_lines(text: str, added: list[str]) -> str:
    """The lines that they replace stay, as comments."""
    mark, text, ending = BOM * text.startswith(BOM), text.removeprefix(BOM), "\r\n" if "\r\n" in text else "\n"
    root, lines, names = yaml.compose(text), text.splitlines(), yaml.safe_load("\n".join(added))
    if root and (not isinstance(root, yaml.MappingNode) or root.flow_style):
        raise ValueError
    for key, value in root.value if root else []:
        if key.value in names:
            for number in range(key.start_mark.line, value.end_mark.line + (value.end_mark.column > 0)):
                lines[number] = f"# {lines[number]}"
    return mark + "".join(line + ending for line in [*lines, *added])


def _own_file(target: Target) -> Path:
    stem = target.folder / "host_vars" / target.listed_as
    found = next((path for suffix in YAML_SUFFIXES if (path := Path(f"{stem}{suffix}")).exists()), Path(f"{stem}.yml"))
    return found / "zz-tuned.yml" if found.is_dir() else found  # the last file of a folder wins


def _is_in_the_inventory(target: Target, setting: str) -> bool:
    return setting in target.where and not target.where[setting].startswith(f"{target.folder / 'recipes'}/")


def _as_yaml(values: Changes) -> str:
    """By way of JSON, since the inventory's reader has types of its own."""
    return yaml.safe_dump(json.loads(json.dumps(values)), sort_keys=False, width=1000, allow_unicode=True)


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in text)


def _replace(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{path.name}.new")
    try:
        path.parent.mkdir(exist_ok=True)
        draft.touch()
        if path.exists():
            shutil.copymode(path, draft)  # it may hold secrets
        draft.write_bytes(content)
        draft.replace(path)
    except OSError as error:
        raise Failure(f"Cannot write {path}: {error.strerror}.") from None
