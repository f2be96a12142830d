"""pyinfra's SSH connector, on the system's `ssh`. What it does to move a file as root stays its own."""

import shlex
import shutil
from collections.abc import Iterable
from contextlib import suppress
from typing import IO, Any

from pyinfra.api import Host, StringCommand
from pyinfra.api.exceptions import ConnectError
from pyinfra.api.output import echo
from pyinfra.api.util import get_file_io
from pyinfra.connectors import util
from pyinfra.connectors.ssh import SSHConnector

from . import options
from .master import Master


class OpenSSH(SSHConnector):
    master: Master

    def connect(self) -> None:
        # Not self.data, whose defaults are pyinfra's, and would win over the owner's configuration.
        stated = {name: self.host.data.get(name) for name in (*self.data, options.ARGUMENTS)}
        self.master = Master(self.host.name, stated)

    def disconnect(self) -> None:
        if self.host.connected:
            self.master.close()

    def run_shell_command(
        self, command: StringCommand, print_output: bool = False, print_input: bool = False, **arguments: Any
    ) -> tuple[bool, util.CommandOutput]:
        control, prefix = util.extract_control_arguments(arguments), self.host.print_prefix

        def execute() -> tuple[int, util.CommandOutput]:
            line = util.make_unix_command_for_host(self.state, self.host, command, **arguments)
            if print_input:
                echo(f"{prefix}>>> {line}", err=True)
            with self.master.running(line.get_raw_value(), bool(control.get("_get_pty"))) as process:
                with suppress(BrokenPipeError):  # a command need not read its input
                    util.write_stdin(control.get("_stdin") or [], process.stdin)
                streams = _lines(process.stdout), _lines(process.stderr)
                output = util.read_output_buffers(*streams, control.get("_timeout"), print_output, prefix)
                return process.wait(), output

        status, output = util.execute_command_with_sudo_retry(self.host, arguments, execute)
        return status in (control.get("_success_exit_codes") or [0]), output

    def _put_file(self, source: Any, path: str) -> None:
        with get_file_io(source) as file, self.master.running(f"cat >{shlex.quote(path)}") as process:
            assert process.stdin
            with suppress(BrokenPipeError):  # its complaint says why
                shutil.copyfileobj(file, process.stdin)
            complaint = process.communicate()[1]
        if process.returncode:
            raise OSError(complaint.decode(errors="replace").strip())

    def _get_file(self, path: str, sink: Any) -> None:
        with get_file_io(sink, "wb") as file, self.master.running(f"cat -- {shlex.quote(path)}") as process:
            assert process.stdout
            shutil.copyfileobj(process.stdout, file)
            complaint = process.communicate()[1]
        if process.returncode:
            raise OSError(complaint.decode(errors="replace").strip())

    def check_can_rsync(self) -> None:
        if not shutil.which("rsync"):
            raise NotImplementedError("There is no `rsync` on this machine.")

    def rsync(self, src: str, dest: str, flags: Iterable[str], print_output: bool = False, **arguments: Any) -> bool:
        as_user = ["sudo", "-u", arguments.get("_sudo_user") or "root"] if arguments.get("_sudo") else []
        through = ["--rsh", shlex.join(self.master.client()), "--rsync-path", shlex.join([*as_user, "rsync"])]
        command = f"rsync {' '.join(flags)} {shlex.join(through)} {src} host:{dest}"  # as pyinfra, with its globs
        status, output = util.run_local_process(command, print_output=print_output, print_prefix=self.host.print_prefix)
        if status:
            raise OSError(output.stderr)
        return True


def choose_for(hosts: Iterable[Host]) -> None:
    """Before pyinfra gives them their connectors."""
    for host in hosts:
        if host.connector_cls is SSHConnector:
            host.connector_cls = OpenSSH


def take_over(host: Host) -> None:
    """For a deploy of the user's own with no config.py, where pyinfra has connected in its own way."""
    if type(host.connector) is SSHConnector:
        ours = OpenSSH(host.state, host)
        ours.connect()
        host.connector.client.close()
        host.connector = ours
        is_strict = ours.master.settings["stricthostkeychecking"] == "true"
        if is_strict and not host.data.get("ssh_strict_host_key_checking"):
            raise ConnectError(
                "pyinfra has logged in by itself, and does not heed StrictHostKeyChecking: check this host's key in "
                "known_hosts. Then give it a config.py that calls roles.configure_pyinfra(), as in docs/own-roles.md."
            )


def master_of(host: Host) -> Master | None:
    """None for @local."""
    return host.connector.master if isinstance(host.connector, OpenSSH) else None


def _lines(stream: IO[bytes] | None) -> Iterable[str]:
    return (line.decode(errors="replace") for line in stream or ())
