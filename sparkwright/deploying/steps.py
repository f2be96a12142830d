"""What the roles' own operations are made of: steps and jobs."""

from collections.abc import Callable, Iterator
from functools import partial, wraps

from pyinfra import api, host, logger, state
from pyinfra.api import FunctionCommand, Host, State

from host.contract.calls import Fetch, Install, Job
from host.contract.replies import follow
from host.contract.servers import MAIN, Server
from host.contract.wording import Say
from sparkwright import remote
from sparkwright.deploying import standing
from sparkwright.errors import Failure
from sparkwright.remote import network
from sparkwright.settings import Settings

PROGRESS = logger.getChild("sparkwright")  # stays when pyinfra's own log is kept brief


def operation(commands: Callable[..., Iterator[object]]) -> Callable[..., object]:
    """pyinfra's, but a Failure while it looks at the host fails that host with its message."""

    @wraps(commands)
    def failing_gently(*arguments: object, **options: object) -> Iterator[object]:
        try:
            yield from commands(*arguments, **options)
        except Failure as failure:
            yield step(partial(_raise, failure))

    decorated: Callable[..., object] = api.operation()(failing_gently)
    return decorated


def _raise(failure: Failure, _: Host) -> None:
    raise failure


def step(work: Callable[[Host], object], outcome: str = "failed") -> FunctionCommand:
    """A Failure fails the host with its message, where pyinfra would print a traceback."""

    def run(state: State, host: Host) -> bool:
        try:
            work(host)
        except Failure as failure:
            standing.fail(host.name, outcome, failure)
            return False
        return True

    return FunctionCommand(run, (), {})


def refuse(failure: Failure) -> None:
    """Fails the current host before any operation runs."""
    standing.fail(host.name, "refused", failure)
    state.fail_hosts({state.inventory.get_host(host.name)})


def narrator(host: Host, server: Server = MAIN) -> Say:
    about = "" if server.is_main else f"{server.name}: "
    return lambda line: PROGRESS.info(f"{host.print_prefix}{about}{line}")


def start_job(
    host: Host, name: str, settings: Settings, install: Install | None = None, fetch: Fetch | None = None
) -> None:
    job = Job(name, network.environment(settings), network.extra_cas(settings), install, fetch)
    remote.supervisor(host).start_job(job=job)


def await_job(host: Host, name: str) -> None:
    if error := follow(partial(remote.supervisor(host).watch_job, name=name), narrator(host)).error:
        raise Failure(f"{error}\nThe server was not touched.")
