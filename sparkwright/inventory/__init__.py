"""Reads an inventory in Ansible's shapes, and validates every host's settings before any connection."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from host.contract.roster import key_id
from sparkwright.errors import BadInput
from sparkwright.inventory import choice, connection, further, host_files, strays, topology, validation
from sparkwright.inventory.ansible_process import Ansible
from sparkwright.inventory.connection import KNOWN_NAMES
from sparkwright.inventory.limit import select as select
from sparkwright.inventory.own_variables import OwnVariables
from sparkwright.inventory.target import LOCAL, Target
from sparkwright.inventory.tree import Tree
from sparkwright.inventory.variable_files import VariableFiles
from sparkwright.inventory.variables import Variables
from sparkwright.purpose import Purpose
from sparkwright.settings import people
from sparkwright.settings.values import Located


def load(path: Path, overrides: Mapping[str, object] | None = None, purpose: Purpose = Purpose.DEPLOY) -> list[Target]:
    """The routers, and the hosts of the group `sparks`; where there is no such group, all that SSH can manage."""
    if not path.exists():
        raise BadInput(f"{path}: no such inventory. Correct the path, or write one with `sparkwright init .`")
    with closing(Ansible()) as ansible:
        tree, unread = host_files.read(path, ansible)
        if not tree.entries and (path / "inventory").is_dir():
            raise BadInput(f"{path}: this is not an inventory. Name {path / 'inventory'}.")
        strays.warn(choice.judge_mistakes(tree, unread))
        targets = _targets(path, tree, overrides or {}, purpose, ansible)
    if not any(each.serves for each in targets):
        hosts_file = path / "hosts.yml" if path.is_dir() else path
        raise BadInput(f"{hosts_file}: there are no hosts. Add your Spark there, under `sparks:` and `hosts:`.")
    if [each.name for each in targets].count(LOCAL) > 1:
        raise BadInput(f"{path}: more than one host has a local connection. Keep one.")
    if purpose is Purpose.DEPLOY:
        topology.refuse_repeats(targets)
    strays.warn(warning for each in targets for warning in each.warnings)
    strays.warn_of_template_kwargs(targets)
    strays.warn_of_secret_arguments(targets)
    if path.is_dir():  # beside a single file, they may be another inventory's
        strays.warn_of_files(path / "group_vars", "group", set(tree.variables))
        strays.warn_of_files(path / "host_vars", "host", set(tree.entries))
    return topology.form_clusters(targets) if purpose is Purpose.RESCUE else topology.arrange(targets)


def _targets(
    path: Path, tree: Tree, overrides: Mapping[str, object], purpose: Purpose, ansible: Ansible
) -> list[Target]:
    folder = folder_of(path)
    files = VariableFiles(folder, ansible, purpose)
    targets, left_out, our_layers = [], [], []
    try:
        for host, serves in choice.candidates(tree):
            groups = tree.groups_of(host)
            layers = files.layers(tree, host, groups)
            variables = Variables(host, layers, overrides, folder, ansible)
            if choice.SPARKS in groups or connection.is_manageable(variables):
                locked = tuple(layer.locked_vault for layer in layers if layer.locked_vault)
                target = _target(host, groups, variables, folder, purpose)
                targets.append(replace(target, serves=serves, locked_vaults=locked))
                our_layers += layers
            else:
                left_out.append(host)
    finally:  # a file that was passed over may be the cause of an error
        strays.warn(files.warnings)
    strays.warn(choice.announcement(path, tree, [each.name for each in targets if each.serves], left_out))
    strays.warn_of_variables(our_layers, KNOWN_NAMES)
    return _with_revoked_keys(targets)


def _with_revoked_keys(targets: list[Target]) -> list[Target]:
    if any(each.locked_vaults for each in targets):  # a key may have moved into one
        return targets
    listed = {key_id(key_hash) for each in targets for key_hash in each.settings.keys.values()}
    return [replace(each, revoked_keys=tuple(sorted(set(each.issued_keys) - listed))) for each in targets]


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
    with closing(Ansible()) as ansible:
        return _target(host, groups, Variables(host, layers, overrides, folder, ansible), folder, purpose)


def _target(host: str, groups: list[str], variables: Variables, folder: Path, purpose: Purpose) -> Target:
    issued = people.issued(folder)  # first, or a key that is added between the two readings would count as revoked
    settings, where = validation.to_settings(variables, folder, purpose)
    where |= {connection.PYINFRA_NAMES[name]: where[name] for name in variables if name in connection.PYINFRA_NAMES}
    reached_by, warnings = connection.read(variables)
    name = LOCAL if connection.kind(variables) == "local" else host
    own = OwnVariables(variables)
    return Target(
        name,
        tuple(groups),
        reached_by,
        settings,
        folder,
        where,
        own_variables=own,
        warnings=tuple(warnings),
        listed_as=host,
        beside=further.settings_of(settings, folder, where, purpose),
        issued_keys=tuple(issued),
        key_expiries=people.expiries(folder),
    )
