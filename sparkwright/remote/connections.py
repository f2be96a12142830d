"""Joins our inventory to pyinfra's hosts."""

import socket
import sys
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from pyinfra.api import Config, Host, Inventory, State
from pyinfra.api.exceptions import PyinfraError

from sparkwright import inventory
from sparkwright.errors import Failure
from sparkwright.inventory.target import Target
from sparkwright.pyinfra_patches import ssh, sudo

TARGET = "sparkwright_target"
NO_SSH_THERE = "Check ansible_host and ansible_port, and that the jump host, if there is one, lets you in."
SSH_REMEDIES = {
    "resolve": "Correct ansible_host, or add the name to ~/.ssh/config.",
    "Authentication": "Check ansible_user and the key, as `ssh` would use them.",
    "No authentication methods": "Name a key in ansible_ssh_private_key_file, or add one to ssh-agent.",
    "rivate key": "Correct ansible_ssh_private_key_file.",
    "Permission denied": "Run this as the user who owns that file, or name a key of your own.",
    "No host key": "Connect once with `ssh`, to accept the host's key.",
    "host key": "If the box was reinstalled, remove its old key with `ssh-keygen -R`.",
    "protocol banner": NO_SSH_THERE,
    "EOF error": NO_SSH_THERE,
    "": "Check that the box is on, and ansible_host and ansible_port.",
}


def to_pyinfra(targets: Sequence[Target]) -> Inventory:
    ssh.install()
    hosts = [
        (each.name, {TARGET: each} | {key: value for key, value in each.connection.items() if key.startswith("ssh_")})
        for each in targets
    ]
    names = {group for each in targets for group in each.groups}
    result = Inventory((hosts, {}))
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
    client = getattr(host.connector, "client", None)
    if client and isinstance(link := client.get_transport().sock, socket.socket) and link.family != socket.AF_UNIX:
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each command waits for a delayed ACK
    password = target_of(host).connection.get("sudo_password")
    sudo.prepare(host, str(password) if password else None)


@contextmanager
def connected(target: Target, with_sudo: bool = True) -> Iterator[Host]:
    (host,) = State(to_pyinfra([target]), Config()).inventory
    try:
        try:
            host.connect(show_errors=False, raise_exceptions=True)
        except PyinfraError as error:
            raise Failure(with_remedy(error)) from error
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


def with_remedy(error: Exception) -> str:
    return f"{error}. {next(fix for sign, fix in SSH_REMEDIES.items() if sign in str(error))}"
