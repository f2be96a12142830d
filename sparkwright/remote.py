"""Calls the supervisor on a connected host, and follows its long work."""

import json
from collections.abc import Callable
from typing import Any

import gevent
from paramiko import SSHException
from pyinfra.api import Host

from host.supervisor import paths
from sparkwright.errors import Failure

SUPERVISOR = f"{paths.PYTHON} -I {paths.PROGRAM}"
ANSWER_SECONDS = 300  # a frozen box never closes the connection
LOST = "The connection was lost. Work that had started goes on by itself: run this again to follow it."


def shell(host: Host, command: str, stdin: str | None = None, sudo: bool = True) -> str:
    """Standard output of a command, which runs as root unless told otherwise."""
    try:
        with gevent.Timeout(ANSWER_SECONDS, TimeoutError):
            succeeded, output = host.run_shell_command(command, _sudo=sudo, _stdin=stdin)
    except (OSError, SSHException, EOFError) as error:
        raise Failure(LOST) from error
    if not succeeded:
        raise Failure(output.stderr.removeprefix("sparkwright: ") or LOST)
    return str(output.stdout)


def supervisor(host: Host, command: str, **arguments: object) -> Any:
    missing = "echo 'Nothing is deployed on this host. Run `sparkwright deploy`.' >&2; exit 1"
    script = f"test -e {paths.PROGRAM} || {{ {missing}; }}; {SUPERVISOR} {command}"
    return json.loads(shell(host, script, json.dumps(arguments)))


def follow(host: Host, say: Callable[[str], None], command: str, **arguments: object) -> dict[str, Any]:
    seen = 0
    while True:
        news = supervisor(host, command, seen=seen, **arguments)
        for line in news["lines"]:
            say(line)
        seen += len(news["lines"])
        if news["result"] is not None:
            return dict(news["result"])
