"""Gives sudo its password on standard input. pyinfra would put it in the command line, and so in the process list."""

import shlex
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from pyinfra.api import Host, QuoteString, StringCommand
from pyinfra.connectors.util import make_unix_command

from sparkwright.errors import Failure
from sparkwright.ssh import terminal

WITH_PASSWORD = "sudo -H -S -k -p ''"
SUDO_FLAGS = {"_use_sudo_login": "-i", "_preserve_sudo_env": "-E"}
INSIDE_SUDO = ("_env", "_chdir", "_shell_executable", "_su_user", "_su_shell", "_use_su_login", "_preserve_su_env")
_accepted: dict[str, str] = {}  # by host: a command that runs all night connects again and again


def prepare(host: Host, password: str | None, login_password: str | None) -> None:
    """Makes `_sudo=True` work on this host, or says why it cannot. sudo's password is usually that of the login."""
    run = host.connector.run_shell_command
    # Errors go nowhere, or pyinfra would see them and ask for the password itself.
    if run(StringCommand("sudo -n -k true 2>/dev/null"))[0]:
        return
    if run(StringCommand('test "$(id -u)" = 0'))[0]:
        host.connector.run_shell_command = partial(_as_root, run)
        return
    if not run(StringCommand("command -v sudo"))[0]:
        raise Failure("sudo is not installed on the host. Install it, and allow this user to use it.")
    stated = password or host.state.config.SUDO_PASSWORD
    for attempt in [stated] if stated else _guesses(host.name, login_password):
        if run(StringCommand(f"{WITH_PASSWORD} true 2>/dev/null"), _stdin=attempt)[0]:
            _accepted[host.name] = attempt
            host.connector.run_shell_command = partial(_with_password, run, attempt)
            return
    raise Failure("sudo refused. Check the password (ansible_become_password), and that this user may use sudo.")


def for_a_stream(host: Host, script: str) -> tuple[str, bytes]:
    """For a command that pyinfra does not run: the script as root, and what its input has to begin with."""
    shell = shlex.join(["sh", "-c", script])
    if password := _accepted.get(host.name):
        return f"{WITH_PASSWORD} {shell}", f"{password}\n".encode()
    return shlex.join(["sh", "-c", f'[ "$(id -u)" = 0 ] && exec {shell}; exec sudo -H -n {shell}']), b""


def _guesses(host: str, login_password: str | None) -> Iterator[str]:
    if known := _accepted.get(host, login_password):
        yield known
    if not terminal.is_there():
        raise Failure("sudo wants a password. Run this in a terminal, or set ansible_become_password for the host.")
    for again in ("", "That did not work. ", "That did not work. "):
        if not (typed := terminal.ask_secret(f"[{host}] {again}sudo password: ")):
            return
        yield typed


def _as_root(run: Callable[..., Any], command: StringCommand, **arguments: Any) -> Any:
    """Root needs no sudo."""
    if arguments.pop("_sudo", False) and (user := arguments.pop("_sudo_user", None)):
        arguments |= {"_su_user": user, "_su_shell": "sh"}
    return run(command, **arguments)


def _with_password(run: Callable[..., Any], password: str, command: StringCommand, **arguments: Any) -> Any:
    if not arguments.pop("_sudo", False):
        return run(command, **arguments)
    sudo = [WITH_PASSWORD, "-u", QuoteString(arguments.pop("_sudo_user", None) or "root")]
    sudo += [flag for name, flag in SUDO_FLAGS.items() if arguments.pop(name, False)]
    inner = make_unix_command(command, **{name: arguments.pop(name) for name in INSIDE_SUDO if name in arguments})
    stdin = arguments.pop("_stdin", None)
    return run(StringCommand(*sudo, inner), _stdin=[password, stdin] if stdin else [password], **arguments)
