"""Reads group_vars/ and host_vars/, and stacks them with the inventory's own variables in Ansible's order."""

from collections.abc import Iterator
from pathlib import Path

from sparkwright.errors import BadInput
from sparkwright.inventory.ansible_process import Ansible, Unavailable, WrongPassword
from sparkwright.inventory.connection import KNOWN_NAMES
from sparkwright.inventory.host_files import YAML_SUFFIXES
from sparkwright.inventory.tree import Tree
from sparkwright.purpose import Purpose
from sparkwright.settings import yaml_file
from sparkwright.settings.values import Located


class VariableFiles:
    def __init__(self, folder: Path, ansible: Ansible, purpose: Purpose) -> None:
        self._folder, self._ansible, self._purpose = folder, ansible, purpose
        self._read: dict[tuple[str, str], list[Located]] = {}
        self.warnings: list[str] = []

    def layers(self, tree: Tree, host: str, groups: list[str]) -> list[Located]:
        """Lowest first. Every file of group_vars/ lies above every `vars:` of the hosts' files."""
        layers = [layer for group in groups for layer in tree.variables.get(group, [])]
        layers += [layer for group in groups for layer in self._of("group_vars", group)]
        self._warn_of_overruled(tree, groups)
        return [*layers, *tree.entries[host], *self._of("host_vars", host)]

    def _warn_of_overruled(self, tree: Tree, groups: list[str]) -> None:
        """Few expect group_vars/all.yml to win over the `vars:` of a narrower group."""
        winners = {
            name: (rank, layer)
            for rank, group in enumerate(groups)
            for layer in self._of("group_vars", group)
            for name in KNOWN_NAMES & layer.keys()
        }
        for name, (rank, winner) in sorted(winners.items()):
            for layer in (layer for group in groups[rank + 1 :] for layer in tree.variables.get(group, [])):
                if name in layer and layer[name] != winner[name]:
                    self.warnings.append(
                        f"{layer.where[name]}: {name} is ignored: as in Ansible, {winner.where[name]} wins over it."
                    )

    def _of(self, kind: str, name: str) -> list[Located]:
        if (kind, name) not in self._read:
            folder = self._folder / kind
            try:
                found = [path for suffix in YAML_SUFFIXES if (path := folder / f"{name}{suffix}").exists()]
                files = list(_files(found[0], set())) if found else []
            except OSError as error:
                raise BadInput(f"{error.filename}: {error.strerror}.") from None
            self.warnings += [
                f"{path} is ignored: like Ansible, the kit reads only {found[0]}. Join the two." for path in found[1:]
            ]
            self._read[kind, name] = [self._layer(file) for file in files]
        return self._read[kind, name]

    def _layer(self, path: Path) -> Located:
        content = yaml_file.content_of(path)
        if was_encrypted := yaml_file.is_vault(content):
            try:
                content = self._ansible.decrypt(content, str(path))
            except Unavailable as reason:
                message = f"{path}: it is encrypted, and {reason}."
                if isinstance(reason, WrongPassword) and self._purpose is not Purpose.RESCUE:
                    raise BadInput(message) from None
                self.warnings.append(f"{message} Going on without it.")
                self._ansible.locked.append(path)
                unread = Located()
                unread.locked_vault = path
                return unread
        return yaml_file.as_mapping(path, yaml_file.parse(path, content, was_encrypted))


def _files(path: Path, above: set[Path]) -> Iterator[Path]:
    if path.is_file():
        yield path
    elif path.is_dir() and path.resolve() not in above:
        for entry in sorted(path.iterdir()):
            suffixes = ("",) if entry.is_dir() else YAML_SUFFIXES
            if entry.suffix in suffixes and not entry.name.startswith(".") and not entry.name.endswith("~"):
                yield from _files(entry, above | {path.resolve()})
