"""Lets pyinfra's SSH connector go through the inventory's jump host, and read known_hosts as `ssh` does."""

import getpass
import logging
import os
import re
import shlex
import socket
import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from paramiko import HostKeys, SSHException
from paramiko.hostkeys import HostKeyEntry, InvalidHostKey
from pyinfra.connectors.ssh import SSHConnector
from pyinfra.connectors.sshuserclient import client

from sparkwright.inventory.ssh_arguments import PROXY_COMMAND

own_arguments, own_host_keys = SSHConnector.make_paramiko_kwargs, client.get_host_keys
QUIET = logging.NullHandler()


def install() -> None:
    SSHConnector.make_paramiko_kwargs, client.get_host_keys = _arguments, _host_keys
    logging.getLogger("paramiko").addHandler(QUIET)  # or it prints a traceback for each error that it also raises


def _arguments(connector: Any) -> dict[str, Any]:
    arguments: dict[str, Any] = own_arguments(connector)
    command = connector.host.data.get(PROXY_COMMAND)
    if command == "none":
        arguments["sock"] = None
    elif command:
        arguments["sock"] = _proxy(_filled(command, arguments))
    return arguments


def _filled(command: str, arguments: dict[str, Any]) -> str:
    """The command with ssh's tokens replaced."""
    config, name = client.get_ssh_config(arguments["_pyinfra_ssh_config_file"]), arguments["hostname"]
    configured = config.lookup(name) if config else {}
    tokens = {
        "%h": configured.get("hostname", name),
        "%n": name,
        "%p": arguments.get("port") or configured.get("port", 22),
        "%r": arguments.get("username") or configured.get("user") or getpass.getuser(),
        "%%": "%",
    }
    if not re.fullmatch(r"[\w.:%@-]+", tokens["%h"]):  # it lands between quotes
        raise SSHException("could not resolve a host name with such characters")
    return re.sub(r"%[hnpr%]", lambda token: shlex.quote(str(tokens[token[0]])), command)


def _proxy(command: str) -> socket.socket:
    """Not paramiko's ProxyCommand, which hides why the command failed and does not notice that it has ended."""
    ours, theirs = socket.socketpair()
    with theirs:
        os.set_blocking(theirs.fileno(), True)  # gevent's sockets only pretend to block
        subprocess.Popen(["/bin/sh", "-c", f"exec {command}"], stdin=theirs.fileno(), stdout=theirs.fileno())
    return ours


@cache
def _host_keys(names: tuple[str, ...]) -> Any:
    """paramiko complains of a file that is not there yet, and drops every key below a line that it cannot read."""
    files = [Path(name) for name in names]
    with suppress(OSError, IndexError):
        files[0].parent.mkdir(mode=0o700, exist_ok=True)  # or the first key cannot be saved
    lines = [line.strip() for file in files if file.exists() for line in file.read_text("utf-8", "replace").split("\n")]
    if any(line.startswith("@revoked") for line in lines):  # passing over that line could admit the key
        return own_host_keys(names)
    keys: Any = HostKeys()
    for line in (line for line in lines if not line.startswith(("#", "@"))):
        with suppress(InvalidHostKey, SSHException, ValueError):
            if entry := HostKeyEntry.from_line(" ".join(line.split())):
                keys._entries.append(entry)
    return keys
