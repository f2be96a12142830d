"""Reads an inventory in Ansible's shapes, and validates every host's settings before any connection."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from pathlib import Path

from sparkwright.errors import BadInput
from sparkwright.inventory import strays, topology
from sparkwright.inventory.target import LOCAL, Target
from sparkwright.inventory.validation import Variable, to_settings
from sparkwright.purpose import Purpose
from sparkwright.settings import PREFIX, Settings, yaml_file
from sparkwright.settings.yaml_file import Located, misread, shown

ANSIBLE_NAMES = {
    "ssh_hostname": ("ansible_host", "ansible_ssh_host"),
    "ssh_user": ("ansible_user", "ansible_ssh_user"),
    "ssh_port": ("ansible_port", "ansible_ssh_port"),
    "ssh_key": ("ansible_ssh_private_key_file", "ansible_private_key_file"),
    "ssh_password": ("ansible_password", "ansible_ssh_pass"),
    "sudo_password": ("ansible_become_password", "ansible_become_pass", "_sudo_password"),
}
PYINFRA_NAMES = {alias: name for name, aliases in ANSIBLE_NAMES.items() for alias in aliases}
KNOWN_NAMES = {*ANSIBLE_NAMES, *PYINFRA_NAMES, "ansible_connection", *(PREFIX + name for name in Settings.model_fields)}


@dataclass
class _Tree:
    variables: dict[str, list[Located]] = field(default_factory=dict)  # by group
    parents: dict[str, set[str]] = field(default_factory=dict)
    entries: dict[str, list[Located]] = field(default_factory=dict)  # by host
    memberships: dict[str, set[str]] = field(default_factory=dict)

    def add(self, groups: Located, parent: str | None) -> None:
        for name in groups:
            group = _mapping(groups, name)
            if stray := [key for key in group if key not in ("hosts", "vars", "children")]:
                raise BadInput(
                    f"{group.where[stray[0]]}: {shown(stray[0])}: a group holds only hosts, vars and children."
                )
            self.variables.setdefault(name, []).append(_mapping(group, "vars"))
            self.parents.setdefault(name, set()).update({parent or "all"} - {name})
            hosts = _mapping(group, "hosts")
            for host in hosts:
                has_value = not isinstance(hosts[host], Located | None)
                if host.lower().startswith((PREFIX, "ansible_")) and (
                    has_value or (host in KNOWN_NAMES and hosts[host] is None)
                ):
                    raise BadInput(f"{hosts.where[host]}: {shown(host)}: this is read as a host. Indent it under one.")
                if not host or set(host) & set("[] /,") or (host.startswith("@") and host != LOCAL):
                    raise BadInput(
                        f'{hosts.where[host]}: {shown(host)}: write one plain host name a line, or "{LOCAL}".'
                    )
                self.entries.setdefault(host, []).append(_mapping(hosts, host))
                self.memberships.setdefault(host, set()).add(name)
            self.add(_mapping(group, "children"), name)

    def groups_of(self, host: str) -> list[str]:
        """As Ansible ranks them: parents before their children, then by name."""
        groups = {ancestor for group in self.memberships[host] for ancestor in self._lineage(group)}
        return sorted(groups, key=lambda group: (len(self._lineage(group)), group))

    def _lineage(self, group: str) -> set[str]:
        found = {group}
        while above := {parent for each in found for parent in self.parents.get(each, ())} - found:
            found |= above
        return found


def load(path: Path, overrides: Mapping[str, object] | None = None, purpose: Purpose = Purpose.DEPLOY) -> list[Target]:
    """The routers, and the hosts of the group `sparks`; where there is no such group, every other host."""
    if not path.exists():
        raise BadInput(f"{path}: no such inventory. Correct the path, or write one with `sparkwright init .`")
    folder = folder_of(path)
    tree = _Tree()
    for source in _sources(path):
        tree.add(yaml_file.read(source), None)

    targets = []
    every_layer: list[Located] = []
    for host, entries in tree.entries.items():
        groups = tree.groups_of(host)
        serves = "sparks" in groups if "sparks" in tree.variables else topology.ROUTERS not in groups
        if not serves and topology.ROUTERS not in groups:
            continue
        layers: list[Located] = []
        for group in groups:
            layers += [*tree.variables.get(group, []), *_variable_files(folder / "group_vars", group)]
        layers += [*entries, *_variable_files(folder / "host_vars", host)]
        every_layer += layers
        targets.append(replace(make_target(host, groups, layers, overrides or {}, folder, purpose), serves=serves))
    if not tree.entries and (path / "inventory").is_dir():
        raise BadInput(f"{path}: this is not an inventory. Name {path / 'inventory'}.")
    if not any(each.serves for each in targets):
        hosts_file = path / "hosts.yml" if path.is_dir() else path
        raise BadInput(f"{hosts_file}: there are no hosts. Add your Spark there, under `sparks:` and `hosts:`.")
    if [each.name for each in targets].count(LOCAL) > 1:
        raise BadInput(f"{path}: more than one host has a local connection. Keep one.")
    if purpose is Purpose.DEPLOY:
        topology.refuse_repeats(targets)
    strays.warn_of_variables(every_layer, KNOWN_NAMES)
    strays.warn_of_template_kwargs(targets)
    strays.warn_of_secret_arguments(targets)
    if path.is_dir():  # beside a single file, they may be another inventory's
        strays.warn_of_files(folder / "group_vars", "group", {"all", *tree.variables})
        strays.warn_of_files(folder / "host_vars", "host", set(tree.entries))
    return topology.pair_up(targets) if purpose is Purpose.RESCUE else topology.arrange(targets)


def folder_of(path: Path) -> Path:
    """Where an inventory keeps its variables, recipes and locks."""
    return path if path.is_dir() else path.parent


def make_target(
    host: str,
    groups: list[str],
    layers: list[Located],
    overrides: Mapping[str, object],
    folder: Path,
    purpose: Purpose = Purpose.DEPLOY,
) -> Target:
    found = [(name, Variable(layer[name], layer.where[name])) for layer in layers for name in layer]
    found += [(name, Variable(value, "--data")) for name, value in overrides.items()]
    variables = {PYINFRA_NAMES.get(name, name): variable for name, variable in found}
    local = variables.get("ansible_connection", Variable("ssh", "")).value == "local"
    settings, where = to_settings(variables, folder, purpose)
    return Target(LOCAL if local else host, tuple(groups), dict(_connection(variables)), settings, folder, where)


def select(targets: list[Target], patterns: Iterable[str]) -> list[Target]:
    """Hosts by name, glob or group; each pattern may be a list with commas."""
    chosen: set[str] = set()
    for pattern in (part for text in patterns for part in text.split(",")):
        matching = {each.name for each in targets if fnmatch(each.name, pattern) or pattern in each.groups}
        if not matching:
            raise BadInput(f"--limit {pattern} matches no host. There are: {', '.join(t.name for t in targets)}.")
        chosen |= matching
    return [each for each in targets if each.name in chosen] or targets


def _connection(variables: Mapping[str, Variable]) -> Iterator[tuple[str, object]]:
    for name, variable in variables.items():
        value, spelt = variable.value, " or ".join([*ANSIBLE_NAMES.get(name, ())[:1], name])
        if value and name in ("ansible_ssh_common_args", "ansible_ssh_extra_args"):
            raise BadInput(f"{variable.where}: {name}: not supported. Put these options in ~/.ssh/config.")
        if value is None or not (name.startswith("ssh_") or name in ANSIBLE_NAMES):
            continue
        if remedy := misread(value):
            raise BadInput(f"{variable.where}: {spelt}: {remedy}.")
        if name == "ssh_port":
            if not re.fullmatch(r"[0-9]{1,5}", str(value)) or not 0 < int(str(value)) < 65536:
                raise BadInput(f"{variable.where}: {spelt}: write a port number.")
            value = int(str(value))
        elif name in ANSIBLE_NAMES and not isinstance(value, str):
            raise BadInput(f"{variable.where}: {spelt}: write it as text, in quotes.")
        yield name, value


def _mapping(parent: Located, key: str) -> Located:
    value = parent.get(key)
    if value is not None and not isinstance(value, Located):
        remedy = "expected `name:` lines below it, not a list or a value"
        if key.startswith("spark_"):
            remedy = "settings go in group_vars/, host_vars/ or under a host"
        raise BadInput(f"{parent.where[key]}: {shown(key)}: {remedy}.")
    return value or Located()


def _sources(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    # `hosts` and .ini files are read too, so that an INI inventory is named as such and not passed over.
    return [file for file in _files(path) if file.suffix in (".yml", ".yaml", ".ini") or file.name == "hosts"]


def _variable_files(folder: Path, name: str) -> list[Located]:
    single = [folder / f"{name}{suffix}" for suffix in ("", ".yml", ".yaml")]
    several = [file for file in _files(folder / name) if file.suffix in ("", ".yml", ".yaml")]
    return [yaml_file.read(file) for file in [*single, *several] if file.is_file()]


def _files(folder: Path) -> list[Path]:
    return [file for file in sorted(folder.glob("[!.]*")) if file.is_file()]
