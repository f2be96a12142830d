"""What the roles' own operations are made of: a fact, a step, and a job."""

import atexit
import json
import shlex
from collections.abc import Callable
from typing import Any

from pyinfra import logger
from pyinfra.api import FactBase, FunctionCommand, Host, State

from host.supervisor import paths
from sparkwright import remote
from sparkwright.errors import Failure
from sparkwright.settings import Settings


class Supervisor(FactBase[Any]):
    """The supervisor's answer to a question; None until it is installed."""

    def command(self, question: str, about: dict[str, Any] | None = None) -> str:
        arguments = shlex.quote(json.dumps(about or {}))
        return f"! test -e {paths.PROGRAM} || printf %s {arguments} | {remote.SUPERVISOR} {question}"

    def process(self, output: list[str]) -> Any:
        return json.loads("".join(output))


def step(work: Callable[[Host], object]) -> FunctionCommand:
    """A Failure fails the host with its message, where pyinfra would print a traceback."""

    def run(state: State, host: Host) -> bool:
        try:
            work(host)
        except Failure as failure:
            report(host, failure)
            return False
        return True

    return FunctionCommand(run, (), {})


def say_last(text: str) -> None:
    """Prints after pyinfra's own table of results."""
    atexit.register(print, text)


def report(host: Host, failure: Failure) -> None:
    say_last(f"{host.name}: FAILED. {failure}")


def narrator(host: Host) -> Callable[[str], None]:
    return lambda line: logger.info(f"{host.print_prefix}{line}")


def start_job(host: Host, name: str, settings: Settings, **arguments: object) -> None:
    secrets = {
        "PIP_INDEX_URL": settings.index_url,
        "UV_DEFAULT_INDEX": settings.index_url,
        "http_proxy": settings.proxy,
        "https_proxy": settings.proxy,
        "HF_ENDPOINT": settings.hf_endpoint,
        "HF_TOKEN": settings.hf_token,
    }
    environment = {name: value.get_secret_value() for name, value in secrets.items() if value}
    spec = {
        "environment": environment | {"no_proxy": ",".join(settings.no_proxy), "HF_HUB_DISABLE_PROGRESS_BARS": "1"},
        "extra_cas": settings.ca_bundle.read_text("utf-8-sig") if settings.ca_bundle else "",
        "arguments": arguments,
    }
    remote.supervisor(host, "start-job", name=name, spec=spec)


def await_job(host: Host, name: str) -> None:
    if error := remote.follow(host, narrator(host), "watch-job", name=name)["error"]:
        raise Failure(f"{error}\nThe server was not touched.")
