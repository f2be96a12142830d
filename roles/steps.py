"""What the roles' own operations are made of: a fact, a step, and a job."""

import json
import shlex
from collections.abc import Callable
from typing import Any

from pyinfra import logger
from pyinfra.api import FactBase, FunctionCommand, Host, State

from host.supervisor import paths
from sparkwright import network, remote, standing
from sparkwright.errors import Failure
from sparkwright.settings import Settings


class Supervisor(FactBase[Any]):
    """The supervisor's answer to a question; None until it is installed."""

    def command(self, question: str, about: dict[str, Any] | None = None) -> str:
        arguments = shlex.quote(json.dumps(about or {}))
        return f"! test -e {paths.PROGRAM} || printf %s {arguments} | {remote.SUPERVISOR} {question}"

    def process(self, output: list[str]) -> Any:
        return json.loads("".join(output))


def ask(host: Host, question: str, **about: object) -> Any:
    return host.get_fact(Supervisor, question, about, _sudo=True)


def step(work: Callable[[Host], object], outcome: str = "failed") -> FunctionCommand:
    """A Failure fails the host with its message, where pyinfra would print a traceback."""

    def run(state: State, host: Host) -> bool:
        try:
            work(host)
        except Failure as failure:
            report(host, failure, outcome)
            return False
        return True

    return FunctionCommand(run, (), {})


def report(host: Host, failure: Failure, outcome: str) -> None:
    """An outcome that the work has already named stands."""
    here = standing.of(host.name)
    standing.end(
        host.name, outcome if here.outcome == standing.Standing.outcome else here.outcome, f"FAILED. {failure}"
    )


def narrator(host: Host) -> Callable[[str], None]:
    return lambda line: logger.info(f"{host.print_prefix}{line}")


def start_job(host: Host, name: str, settings: Settings, **arguments: object) -> None:
    spec = {
        "environment": network.environment(settings),
        "extra_cas": network.extra_cas(settings),
        "arguments": arguments,
    }
    remote.supervisor(host, "start-job", name=name, spec=spec)


def await_job(host: Host, name: str) -> None:
    if error := remote.follow(host, narrator(host), "watch-job", name=name)["error"]:
        raise Failure(f"{error}\nThe server was not touched.")
