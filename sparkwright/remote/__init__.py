"""Runs commands on a connected host, and holds the one client of its supervisor."""

import json
import shlex
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn, cast

import gevent
from pyinfra.api import Host

from host.contract import paths, wire
from host.contract.calls import Supervisor
from host.contract.servers import MAIN, Server
from sparkwright.errors import ConnectionLost, Failure, OlderKit
from sparkwright.pyinfra_patches.sudo import for_a_stream
from sparkwright.remote import streams

SUPERVISOR = f"{paths.PYTHON} -I {paths.PROGRAM}"
ANSWER_SECONDS = 300  # a frozen box never closes the connection
NO_SUCH_CALL = "The program on the host, "  # each supervisor so far answers one with its usage
CALL = """
if [ ! -e {program} ] && [ ! -e {state} ]; then
    echo 'Nothing is deployed on this host. Run `sparkwright deploy`.' >&2; exit 1
fi
test -s {program} && {python} -I {program} {command} && exit
{python} -Ic 'import sys, zipfile; sys.exit(zipfile.ZipFile("{program}").testzip())' 2>/dev/null ||
    echo 'The supervisor on this host is damaged or gone. Run `sparkwright deploy`.' >&2
exit 1
"""


@contextmanager
def expecting_an_answer() -> Iterator[None]:
    with gevent.Timeout(ANSWER_SECONDS, ConnectionLost()):
        yield


def shell(host: Host, command: str, stdin: str | None = None, sudo: bool = True) -> str:
    """Standard output of a command, which runs as root unless told otherwise."""
    with expecting_an_answer():
        succeeded, output = host.run_shell_command(command, _sudo=sudo, _stdin=stdin)
    if not succeeded:
        raise Failure(output.stderr.removeprefix("sparkwright: ")) if output.stderr else ConnectionLost()
    return str(output.stdout)


def write(host: Host, path: Path, content: bytes, mode: int = 0o600) -> None:
    """Replaces a file in one step, with no need of the supervisor. A missing folder is made, for root alone."""
    draft = path.with_name(f".{path.name}.new")
    steps = f"mkdir -p {path.parent} && base64 -d >{draft} && chmod {mode:o} {draft} && sync {draft}"
    shell(host, f"umask 077; {steps} && mv {draft} {path}", b64encode(content).decode())


def supervisor(host: Host, program: Path = paths.PROGRAM, server: Server = MAIN) -> Supervisor:
    def send(method: str, arguments: wire.Json) -> Any:
        command = shlex.join([*([] if server.is_main else [f"--server={server.name}"]), method.replace("_", "-")])
        with _recognising_an_older_kit():
            return json.loads(shell(host, _script(program, command), wire.dump(arguments)))

    return cast(Supervisor, wire.Caller(Supervisor, send))


def follow(host: Host, command: str, take: Callable[[bytes], None]) -> NoReturn:
    """Runs a command of the supervisor that never ends, and hands over each line as it comes."""
    script, password = for_a_stream(host, _script(paths.PROGRAM, command))
    with _recognising_an_older_kit(), streams.command(host, script) as (stdin, stdout):
        stdin.write(password)
        stdin.close()
        for line in stdout:
            if line.endswith(b"\n"):  # otherwise the connection was lost in its middle
                take(line)
    raise ConnectionLost()


def _script(program: Path, command: str) -> str:
    return CALL.format(python=paths.PYTHON, program=program, state=MAIN.state, command=command)


@contextmanager
def _recognising_an_older_kit() -> Iterator[None]:
    try:
        yield
    except Failure as failure:
        if str(failure).startswith(NO_SUCH_CALL):
            raise OlderKit("An older kit deployed this host. Run `sparkwright deploy` first.") from failure
        raise
