"""What the roles' own operations are made of: steps and jobs."""

from collections.abc import Callable, Iterator
from functools import partial, wraps

from pyinfra import api, host, logger, state
from pyinfra.api import FunctionCommand, Host, State

from sparkwright import network, remote, standing
from sparkwright.errors import Failure
from sparkwright.settings import Settings


def operation(commands: Callable[..., Iterator[object]]) -> Callable[..., object]:
    """pyinfra's, but a Failure while it looks at the host fails that host with its message."""

    @wraps(commands)
    def guarded(*arguments: object, **options: object) -> Iterator[object]:
        try:
            yield from commands(*arguments, **options)
        except Failure as failure:
            yield step(partial(_raise, failure))

    decorated: Callable[..., object] = api.operation()(guarded)
    return decorated


def _raise(failure: Failure, _: Host) -> None:
    raise failure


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


def refuse(failure: Failure) -> None:
    """Fails the current host before any operation runs."""
    report(host, failure, "refused")
    state.fail_hosts({state.inventory.get_host(host.name)})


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
