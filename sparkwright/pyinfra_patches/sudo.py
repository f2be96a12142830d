"""Gives sudo its password on standard input. pyinfra would put it in the command line, and so in the process list."""

import sys
from getpass import getpass
from typing import Any

from pyinfra.api import Host, StringCommand
from pyinfra.connectors.util import make_unix_command

from sparkwright.errors import Failure

WITH_PASSWORD = "sudo -H -S -k -p ''"


def prepare(host: Host, password: str | None) -> None:
    """Makes `_sudo=True` work on this host, or says why it cannot."""
    run = host.connector.run_shell_command
    # Errors go nowhere, or pyinfra would see them and ask for the password itself.
    if run(StringCommand("sudo -n -k true 2>/dev/null"))[0]:
        return
    if not run(StringCommand("command -v sudo"))[0]:
        raise Failure("sudo is not installed on the host. Install it, and allow this user to use it.")
    password = password or host.state.config.SUDO_PASSWORD
    if not password and not sys.stdin.isatty():
        raise Failure("sudo wants a password. Run this in a terminal, or set ansible_become_password for the host.")
    password = password or getpass(f"{host.print_prefix}sudo password: ")
    if not run(StringCommand(f"{WITH_PASSWORD} true 2>/dev/null"), _stdin=password)[0]:
        raise Failure("sudo refused. Check the password (ansible_become_password), and that this user may use sudo.")

    def run_with_password(command: StringCommand, **arguments: Any) -> Any:
        if not arguments.pop("_sudo", False):
            return run(command, **arguments)
        inner = make_unix_command(command, _env=arguments.pop("_env", None), _chdir=arguments.pop("_chdir", None))
        stdin = arguments.pop("_stdin", None)
        return run(StringCommand(WITH_PASSWORD, inner), _stdin=[password, *([stdin] if stdin else [])], **arguments)

    host.connector.run_shell_command = run_with_password
