"""Makes `pyinfra inventory deploy.py` read our inventory, and exit 0 only when it deployed."""

import gc
import inspect
import os
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any, NoReturn

import click
import gevent
from pyinfra import state
from pyinfra.api import BaseStateCallback, Host, Inventory, State, util
from pyinfra.api.exceptions import PyinfraError
from pyinfra.api.output import set_formatter
from pyinfra_cli import cli

from sparkwright import inventory
from sparkwright.deploying import share, standing
from sparkwright.errors import BadInput, Failure
from sparkwright.pyinfra_patches import operations
from sparkwright.remote import connections
from sparkwright.ssh import connector

pyinfra_cli: Any = cli


class Unreachable(BaseStateCallback):
    @staticmethod
    def host_connect_error(state: State, host: Host, error: Exception) -> None:
        standing.fail(host.name, "unreachable", Failure(str(error)))


@cache  # a config.py of the user's may be imported as well as run
def install() -> None:
    own_inventory, own_exclude = pyinfra_cli.make_inventory, pyinfra_cli._apply_inventory_exclude
    own_confirm, own_exit, own_overrides = pyinfra_cli._do_confirm, pyinfra_cli._exit, pyinfra_cli._set_override_data
    own_connect = pyinfra_cli.connect_all

    def overrides(pairs: Iterable[str], *ssh_options: Any) -> Any:
        if not all("=" in pair for pair in pairs):
            _stop("--data takes KEY=VALUE.", BadInput.exit_status)
        return own_overrides(pairs, *ssh_options)

    def make_inventory(name: str, override_data: dict[str, Any], **options: Any) -> Inventory:
        if name.endswith(".py") and Path(name).is_file():
            hosts = own_inventory(name, override_data=override_data, **options)
            connector.choose_for(hosts)
            return hosts
        with _exit_on_bad_input():
            if name == inventory.LOCAL:
                return connections.to_pyinfra([inventory.make_target(name, [], [], override_data, Path())])
            return connections.to_pyinfra(inventory.load(Path(name), override_data))

    def limit(hosts: Inventory, patterns: Iterable[str]) -> list[Host]:
        with _exit_on_bad_input():
            chosen = inventory.select([connections.target_of(host) for host in hosts], patterns)
        return [hosts.hosts[each.name] for each in chosen]

    def exclude(*arguments: Any) -> Any:
        return own_exclude(*arguments) or _stop("--exclude leaves no host to deploy to.", BadInput.exit_status)

    def connect_all(state: State) -> None:
        for host in filter(state.is_host_in_limit, state.inventory):
            standing.of(host.name)  # in the inventory's order
        state.add_callback_handler(Unreachable())
        operations.follow(state)
        gevent.spawn_later(0.05, share.every)  # loads the roles while `ssh` logs in
        own_connect(state)

    def confirm(question: str) -> bool:
        try:
            return bool(own_confirm(question)) or _stop("Stopped, as asked.", 1)
        except EOFError:
            _stop("\nThere is no terminal to confirm on. Add -y.", BadInput.exit_status)

    def exit_by_results() -> None:
        # Under --no-wait pyinfra forgets a failed host.
        if any(results.error_ops for results in state.results.values()):
            sys.exit(1)
        own_exit()

    pyinfra_cli.make_inventory, pyinfra_cli._set_override_data = make_inventory, overrides
    pyinfra_cli._apply_inventory_limit, pyinfra_cli._apply_inventory_exclude = limit, exclude
    pyinfra_cli._do_confirm, pyinfra_cli._exit = confirm, exit_by_results
    pyinfra_cli.connect_all = connect_all
    # pyinfra orders operations by their line numbers, and would read each frame's source to learn them.
    util.stack, util.getframeinfo = partial(inspect.stack, context=0), partial(inspect.getframeinfo, context=0)
    if os.environ.get("NO_COLOR"):  # neither pyinfra nor click looks at it
        click.style = click.termui.style = _plain
        set_formatter(_plain)
    gevent.get_hub().NOT_ERROR += (PyinfraError,)  # already reported; --no-wait would add a traceback
    signal.signal(signal.SIGINT, _interrupted)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    gc.freeze()  # what is imported by now stays, and scanning it slows a deploy that has nothing to do
    gc.enable()


def _plain(text: Any, *_: Any, **__: Any) -> str:
    return str(text)


@contextmanager
def _exit_on_bad_input() -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        _stop(str(error), error.exit_status)


def _interrupted(*_: object) -> None:
    # Not sys.exit: inside a greenlet it prints a traceback, and pyinfra then waits on its connections.
    os.write(sys.stderr.fileno(), standing.interrupted().encode())
    os._exit(130)


def _stop(message: str, status: int) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(status)
