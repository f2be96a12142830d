"""Byte streams to a command on a connected host, run as the SSH user. pyinfra's own calls carry only lines of text."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from paramiko import SSHException
from pyinfra.api import Host

from sparkwright.errors import Failure
from sparkwright.remote import ANSWER_SECONDS, LOST


def transport_of(host: Host) -> Any:
    """None for @local."""
    client = getattr(host.connector, "client", None)
    return client and client.get_transport()


@contextmanager
def command(host: Host, script: str) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """Its standard input and output. Raises if it fails."""
    if transport_of(host) is None:
        with subprocess.Popen(script, shell=True, stdin=-1, stdout=-1, stderr=-1) as process:
            assert process.stdin and process.stdout and process.stderr
            yield process.stdin, process.stdout
            process.stdin.close()
            complaint, status = process.stderr.read(), process.wait()
    else:
        try:
            stdin, stdout, stderr = host.connector.client.exec_command(script, timeout=ANSWER_SECONDS)
            yield stdin, stdout
            stdin.close()
            complaint, status = stderr.read(), stdout.channel.recv_exit_status()
        except (OSError, SSHException, EOFError) as error:
            raise Failure(f"{LOST} ({error})") from error
    if status:
        raise Failure(complaint.decode(errors="replace").strip()[-1200:] or LOST)
