"""Joins our inventory to pyinfra's hosts."""

import sys
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from pyinfra.api import Config, Host, Inventory, State
from pyinfra.api.exceptions import ConnectError

from sparkwright import inventory
from sparkwright.errors import Failure
from sparkwright.inventory.target import Target
from sparkwright.pyinfra_patches import sudo
from sparkwright.ssh import connector, questions

TARGET = "sparkwright_target"


def to_pyinfra(targets: Sequence[Target]) -> Inventory:
    hosts = [
        (each.name, {TARGET: each} | {key: value for key, value in each.connection.items() if key.startswith("ssh_")})
        for each in targets
    ]
    names = {group for each in targets for group in each.groups}
    result = Inventory((hosts, {}))
    connector.choose_for(result)
    for each in targets:
        result.host_data[each.name] = ChainMap(result.host_data[each.name], cast(Any, each.own_variables))
        result.hosts[each.name].groups.extend(each.groups)
    for group in names:  # not as keyword arguments: a group may have any name
        result.groups[group] = [result.hosts[each.name] for each in targets if group in each.groups]
    return result


def target_of(host: Host) -> Target:
    """A host from a plain pyinfra inventory has its settings validated here."""
    target: Target | None = host.data.get(TARGET)
    return target or inventory.make_target(host.name, [], [], host.data.dict(), Path())


def prepare(host: Host) -> None:
    """Readies a connected host for many small commands as root."""
    try:
        connector.take_over(host.state.inventory.get_host(host.name))
    except ConnectError as error:
        raise Failure(str(error)) from error
    password = target_of(host).connection.get("sudo_password")
    sudo.prepare(host, str(password) if password else None, questions.password_of(host.name))


@contextmanager
def connected(target: Target, with_sudo: bool = True) -> Iterator[Host]:
    (host,) = State(to_pyinfra([target]), Config()).inventory
    try:
        try:
            host.connect(show_errors=False, raise_exceptions=True)
        except ConnectError as error:
            raise Failure(str(error)) from error
        if with_sudo:
            prepare(host)
        yield host
    finally:
        host.disconnect()


def on_each(targets: Sequence[Target], work: Callable[[Host], None], stop_at_failure: bool = False) -> int:
    """The exit status. A host that fails is reported, and the others still get their turn unless told otherwise."""
    status = 0
    for target in targets:
        try:
            if status and stop_at_failure:
                raise Failure("Left as it is, because an earlier host failed.")
            with connected(target) as host:
                work(host)
        except Failure as failure:
            print(f"{target.name}: {failure}", file=sys.stderr)
            status = 1
    return status
