"""Byte streams to a command on a connected host, run as the SSH user. pyinfra's own calls carry only lines of text."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from subprocess import PIPE
from typing import IO

from pyinfra.api import Host

from sparkwright.errors import ConnectionLost, Failure
from sparkwright.ssh.connector import master_of


@contextmanager
def command(host: Host, script: str) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """Its standard input and output. Raises if it fails."""
    master = master_of(host)
    started = master.running(script) if master else _here(script)
    with started as process:
        assert process.stdin and process.stdout and process.stderr
        with suppress(BrokenPipeError):  # its complaint says why
            yield process.stdin, process.stdout
            process.stdin.close()
        complaint, status = process.stderr.read().decode(errors="replace").strip(), process.wait()
    if status:
        raise Failure(complaint[-1200:]) if complaint else ConnectionLost()


def _here(script: str) -> "subprocess.Popen[bytes]":
    """In a session of its own, or sudo would take over the terminal for as long as it runs."""
    return subprocess.Popen(script, shell=True, stdin=PIPE, stdout=PIPE, stderr=PIPE, start_new_session=True)
