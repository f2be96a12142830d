"""The groups and hosts that an inventory's files define, ranked as Ansible ranks them."""

import graphlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sparkwright.errors import BadInput
from sparkwright.inventory import host_patterns
from sparkwright.inventory.connection import KNOWN_NAMES
from sparkwright.settings import PREFIX
from sparkwright.settings.values import Located, shown

SECTIONS = ("hosts", "vars", "children")
PRIORITY = "ansible_group_priority"


@dataclass
class Tree:
    variables: dict[str, list[Located]] = field(default_factory=lambda: {"all": []})  # by group
    parents: dict[str, set[str]] = field(default_factory=dict)
    entries: dict[str, list[Located]] = field(default_factory=dict)  # by host
    memberships: dict[str, set[str]] = field(default_factory=dict)
    mistakes: list[tuple[str, str]] = field(default_factory=list)  # each with its group, which may not be ours
    room: int = host_patterns.MAX_HOSTS

    def add_yaml(self, groups: Located, parent: str = "all") -> None:
        for name in groups:
            is_misplaced = name.startswith(PREFIX) and not isinstance(groups[name], Located | None)
            group = self._mapping(groups, name, parent if is_misplaced or name in KNOWN_NAMES else name)
            self._add_group(name, parent)
            for key in group:
                section = self._mapping(group, key, name) if key in SECTIONS else Located()
                if key == "vars":
                    self.variables[name].append(section)
                elif key == "children":
                    self.add_yaml(section, name)
                elif key == "hosts":
                    self._add_yaml_hosts(section, name)
                else:
                    self._note(name, group.where[key], key, "a group holds only hosts, vars and children")

    def add_ini(self, path: Path, entries: Iterable[Any], was_encrypted: bool) -> None:
        for line, kind, group, name, values in entries:
            where = f"{path}:{line}"
            layer = _located(values, where)
            layer.was_encrypted = was_encrypted
            self._add_group(group, "all")
            if kind == "child":
                self._add_group(name, group)
            elif kind == "vars":
                self.variables[group].append(layer)
            elif kind == "host":
                self._add_hosts(name, group, layer, where)

    def groups_of(self, host: str) -> list[str]:
        """Lowest first: parents before their children, then by priority, then by name."""
        groups = self.lineage(self.memberships[host] - {"all", "ungrouped"} or {"ungrouped"}) | {"all"}
        above = {group: self.parents.get(group, {"all"}) - {group} for group in groups}
        depth: dict[str, int] = {}
        try:
            for group in graphlib.TopologicalSorter(above).static_order():
                depth[group] = max((depth[parent] + 1 for parent in above[group]), default=0)
        except graphlib.CycleError as error:
            raise BadInput(f"The groups {', '.join(error.args[1][1:])} hold each other. Take one child out.") from None
        return sorted(groups, key=lambda group: (depth[group], self._priority(group), group))

    def lineage(self, groups: Iterable[str]) -> set[str]:
        """These groups and all above them."""
        found, newest = set(groups), set(groups)
        while newest := {parent for each in newest for parent in self.parents.get(each, ())} - found:
            found |= newest
        return found

    def _priority(self, group: str) -> int:
        for layer in reversed(self.variables.get(group, [])):
            if PRIORITY in layer:
                try:
                    return int(layer[PRIORITY])
                except (TypeError, ValueError, OverflowError):
                    raise BadInput(f"{layer.where[PRIORITY]}: {PRIORITY}: write a whole number.") from None
        return 1

    def _add_group(self, name: str, parent: str) -> None:
        self.variables.setdefault(name, [])
        self.parents.setdefault(name, set()).update({parent} - {name})

    def _add_yaml_hosts(self, hosts: Located, group: str) -> None:
        for host, value in hosts.items():
            has_value = not isinstance(value, Located | None)
            if host.lower().startswith((PREFIX, "ansible_")) and (has_value or (host in KNOWN_NAMES and value is None)):
                self._note(group, hosts.where[host], host, "this is read as a host. Indent it under one")
            else:
                self._add_hosts(host, group, self._mapping(hosts, host, group), hosts.where[host])

    def _add_hosts(self, pattern: str, group: str, layer: Located, where: str) -> None:
        try:
            names, port = host_patterns.expand(pattern, self.room)
        except ValueError as remedy:
            self._note(group, where, pattern, str(remedy))
            return
        if len(names) > 1:
            self.room -= len(names)
        for name in names:
            # Ansible takes the port only from a host's first mention.
            self.entries.setdefault(name, [_located({"ansible_port": port}, where)] if port else []).append(layer)
            self.memberships.setdefault(name, set()).add(group)

    def _mapping(self, parent: Located, key: str, group: str) -> Located:
        value, where = parent[key], parent.where[key]
        if key in parent.repeated:
            self._note(group, where, key, "it is given twice. Keep one")
        if isinstance(value, Located | None):
            return value or Located()
        if isinstance(value, str) and key in ("hosts", "children"):
            return _located({value: None}, where)
        if key.startswith(PREFIX):
            self._note(group, where, key, "settings go in group_vars/, host_vars/ or under a host")
        else:
            self._note(group, where, key, "expected `name:` lines below it, not a list or a value")
        return Located()

    def _note(self, group: str, where: str, key: str, remedy: str) -> None:
        self.mistakes.append((group, f"{where}: {shown(key)}: {remedy}."))


def _located(values: Mapping[str, object], where: str) -> Located:
    layer = Located()
    layer.update(values)
    layer.where = dict.fromkeys(values, where)
    return layer
