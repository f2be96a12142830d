"""Finds the files that define an inventory's hosts, and reads each as YAML or INI. None of them is ever run."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sparkwright.errors import BadInput
from sparkwright.inventory.ansible_process import Ansible, Unavailable
from sparkwright.inventory.tree import SECTIONS, Tree
from sparkwright.settings import yaml_file
from sparkwright.settings.values import Located
from sparkwright.user_files import NotText

YAML_SUFFIXES = ("", ".yml", ".yaml", ".json")
NOT_SOURCES = ("group_vars", "host_vars", "vars_plugins", "recipes", "locks", "own_roles")
# Ansible's list, and then the kinds of file that settings name.
IGNORED_ENDINGS = (
    *(".pyc", ".pyo", ".swp", ".bak", "~", ".rpm", ".md", ".txt", ".rst", ".orig", ".cfg", ".retry"),
    *(".jinja", ".j2", ".pem"),
)
LIKE_YAML = re.compile(r"""(?:^|[{,])[ \t]*["']?(?:hosts|children|vars)["']?[ \t]*:""", re.MULTILINE)
LIKE_INI = re.compile(r"^\[[^\]\s]+\][ \t]*(?:#.*)?$|^[\w\[][^\s=]*[ \t]+ansible_\w+=", re.MULTILINE)
NOT_RUN = "Save its hosts with `ansible-inventory --list --yaml`, and use that file"


@dataclass(frozen=True)
class Unread:
    """A file that gave no hosts. `text` is what it holds, if it is a broken inventory and not something else."""

    message: str
    text: str = ""

    def mentions(self, names: Collection[str]) -> bool:
        return not set(re.findall(r"[\w.@-]+", re.sub(r"#.*", "", self.text))).isdisjoint(names)


def read(path: Path, ansible: Ansible) -> tuple[Tree, list[Unread]]:
    tree, unread = Tree(), []
    for source in _walk(path, {path.resolve()}) if path.is_dir() else [path]:
        is_usual = source.suffix in (".yml", ".yaml", ".ini") or source.name == "hosts"
        if source.is_dir():
            unread.append(Unread(f"{source}: this is an inventory of its own. Name it with -i."))
        elif problem := _add(tree, source, source == path or (is_usual and source.parent == path), ansible):
            unread.append(problem)
    return tree, unread


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    for entry in sorted(folder.glob("[!.]*")):
        if entry.name in NOT_SOURCES or entry.name.endswith(IGNORED_ENDINGS):
            continue
        with suppress(PermissionError):
            if entry.is_file() or entry.name == "inventory" or any(entry.glob("*_vars")):
                yield entry
            elif entry.is_dir() and entry.resolve() not in seen:
                seen.add(entry.resolve())
                yield from _walk(entry, seen)


def _add(tree: Tree, path: Path, is_expected: bool, ansible: Ansible) -> Unread | None:
    """A file that is not expected to be an inventory is read only if it looks like one."""
    if not is_expected and path.stat().st_size > yaml_file.MAX_BYTES:  # a bundle may lie here
        return None
    try:
        text = yaml_file.content_of(path)
    except BadInput as error:
        if is_expected:
            raise
        return Unread(str(error)) if isinstance(error, NotText) and path.suffix in (*YAML_SUFFIXES, ".ini") else None
    if was_encrypted := yaml_file.is_vault(text):
        try:
            text = ansible.decrypt(text, str(path))
        except Unavailable as reason:
            return Unread(f"{path}: it is encrypted, and {reason}.")
    if text.startswith("#!") and os.access(path, os.X_OK):
        return Unread(f"{path}: this is a program, and the kit runs none. {NOT_RUN}.")
    like_yaml = bool(LIKE_YAML.search(text)) and (is_expected or path.suffix in YAML_SUFFIXES)
    like_ini = bool(LIKE_INI.search(text)) and "\0" not in text
    if not (is_expected or like_yaml or like_ini):
        return None
    if path.suffix == ".toml":
        return Unread(f"{path}: TOML is not read. {NOT_RUN}.")
    try:
        if not like_yaml and (like_ini or path.suffix not in YAML_SUFFIXES[1:]):
            tree.add_ini(path, ansible.read_ini(path, text, [*tree.variables, "ungrouped"]), was_encrypted)
            return None
        return _add_yaml(tree, path, yaml_file.parse(path, text, was_encrypted))
    except BadInput as error:
        return Unread(str(error), text)


def _add_yaml(tree: Tree, path: Path, document: object) -> Unread | None:
    if document is None:
        return None
    if isinstance(document, Located) and isinstance(document.get("plugin"), str):
        return Unread(f"{path}: this is for an inventory plugin, and the kit runs none. {NOT_RUN}.")
    if not isinstance(document, Located) or not any(map(_is_group, document, document.values())):
        return Unread(f"{path}: it defines no group of hosts. Variables belong in group_vars/ or host_vars/.")
    tree.add_yaml(document)
    return None


def _is_group(name: str, value: object) -> bool:
    return name in ("all", "sparks", "routers") or (isinstance(value, Located) and bool(value.keys() & SECTIONS))
