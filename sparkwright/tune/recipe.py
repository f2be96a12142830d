"""Writes a winner into the inventory as a recipe, and selects it for its host."""

import json
import re
from itertools import count
from pathlib import Path

import yaml

from checks.outcome import Json
from sparkwright import inventory, user_files
from sparkwright.errors import BadInput, Failure
from sparkwright.inventory.host_files import YAML_SUFFIXES
from sparkwright.inventory.target import Target
from sparkwright.reports import tune_text
from sparkwright.settings import OUTSIDE_A_RELEASE, Settings, recipes

from .search import Changes


def write(target: Target, report: Json) -> Json:
    """Never over another recipe, since the incumbent's may be an earlier winner. Returns the report's `recipe`."""
    changes, taken = report["winner"]["changes"], recipes.available(target.folder)
    stem = re.sub(r"[^A-Za-z0-9]+", "-", f"tuned-{target.listed_as}-{Path(report['workload']['name']).stem}").strip("-")
    name = next(name for number in count(1) if (name := stem + f"-{number}" * (number > 1)) not in taken)
    figures = [f"{tune_text.title(report)}, on {report['at']}", *str(tune_text.table(report)).splitlines()]
    comment = "".join(f"# {_printable(line)}\n" for line in [*figures, tune_text.LEGEND, report["verdict"]])
    about = _printable(f"What `sparkwright tune` found for {tune_text.title(report)}.")
    content = {"format": 1, "about": about, "builds_on": target.settings.recipe, **changes}
    path = target.folder / "recipes" / f"{name}.yml"
    _write(path, comment + _as_yaml(content))
    return {"name": name, "file": str(path), **_how_to_select(target, name, changes)}


def _how_to_select(target: Target, name: str, changes: Changes) -> Json:
    if target.server.is_main:
        overruled = {each: target.where[each] for each in changes if _is_in_the_inventory(target, each)}
        path, values = _own_file(target), {"spark_recipe": name} | {each: changes[each] for each in overruled}
    else:  # it is named after its recipe, so the changes go into that
        overruled, (*_, own) = {}, recipes.stack(target.server.name, target.folder)
        path = target.folder / "recipes" / own.path.name
        values = ({"builds_on": own.name} if own.shipped else {}) | changes
    return {"select_in": str(path), "lines": _as_yaml(values).splitlines(), "overruled": overruled}


def select(source: Path, target: Target, recipe: Json, wanted: Settings) -> None:
    """Edits the host's own variables, and puts them back unless the inventory then gives the winner's settings."""
    path = Path(recipe["select_in"]).resolve()
    try:
        before = path.read_bytes() if path.exists() else None
        edited = _with_lines(user_files.read(path) if before else "", recipe["lines"])
    except (OSError, BadInput, ValueError, yaml.YAMLError):
        raise Failure(f"{path} is not plain YAML that the kit can edit. Add the lines yourself, and deploy.") from None
    _write(path, edited)
    try:
        (found,) = (each.servers[target.server] for each in inventory.load(source) if each.name == target.name)
        selected = {"spark_recipe": recipe["name"]} if target.server.is_main else {}
        if found.public(OUTSIDE_A_RELEASE) != wanted.public(OUTSIDE_A_RELEASE) | selected:
            raise BadInput("Something else in the inventory wins over the recipe.")
    except BadInput as error:
        if before is None:
            path.unlink()
        else:
            _write(path, before)
        raise Failure(f"{error}\n{path} is as it was. Select the recipe yourself, and deploy.") from None


def _with_lines(text: str, added: list[str]) -> str:
    """The lines that they replace stay, as comments."""
    root, lines, names = yaml.compose(text), text.splitlines(), yaml.safe_load("\n".join(added))
    if root and (not isinstance(root, yaml.MappingNode) or root.flow_style):
        raise ValueError
    for key, value in root.value if root else []:
        if key.value in names:
            for number in range(key.start_mark.line, value.end_mark.line + (value.end_mark.column > 0)):
                lines[number] = f"# {lines[number]}"
    return "".join(f"{line}\n" for line in [*lines, *added])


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


def _write(path: Path, content: str | bytes) -> None:
    try:
        path.parent.mkdir(exist_ok=True)
        user_files.write(path, content)
    except OSError as error:
        raise Failure(f"Cannot write {path}: {error.strerror}.") from None
