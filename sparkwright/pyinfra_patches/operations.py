"""Follows each operation: says when a phase begins, notes a change, and gives any failure its cause."""

import logging
from collections.abc import Callable, Iterator
from functools import partial

import click
from pyinfra import logger
from pyinfra.api import BaseStateCallback, FunctionCommand, Host, State
from pyinfra.context import ctx_host

from sparkwright.deploying import own_roles, share, standing
from sparkwright.deploying.steps import PROGRESS
from sparkwright.errors import Failure

LAST_LINES = 8


class Follower(BaseStateCallback, logging.Filter):
    def __init__(self) -> None:
        super().__init__()
        self._errors: dict[str, list[str]] = {}  # by host: what pyinfra has logged of the current operation
        self._announced: set[tuple[str, str]] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR and (host := ctx_host.get()) and host.name in self._errors:
            self._errors[host.name].append(click.unstyle(record.getMessage()).removeprefix(_prefix(host)))
        return True

    def operation_host_start(self, state: State, host: Host, operation: str) -> None:
        self._errors[host.name] = []
        if work := state.ops[host].get(operation):
            work.command_generator = partial(self._commands, host, _name(state, operation), work.command_generator)

    def operation_host_error(self, state: State, host: Host, operation: str, *_: int) -> None:
        is_ignored = state.ops[host][operation].global_arguments["_ignore_errors"]
        if not (is_ignored or standing.of(host.name).failure):
            *causes, _count_of_commands = self._errors[host.name] or [""]
            lines = [f"{_name(state, operation)} failed:", *(f"  {line}" for line in causes[-LAST_LINES:])]
            remedy = "Mend that, and deploy again. `sparkwright deploy -vv` shows each command."
            standing.fail(host.name, "failed", Failure("\n".join([*lines, remedy])))

    def _commands(self, host: Host, name: str, commands: Callable[[], Iterator[object]]) -> Iterator[object]:
        try:
            for command in commands():
                standing.of(host.name).changed = True
                self._announce(host, name)
                yield command
        except Exception as error:  # as for a missing file to upload; pyinfra would end every host with a traceback
            logger.error(own_roles.described(error))
            yield FunctionCommand(lambda state, host: False, (), {})

    def _announce(self, host: Host, name: str) -> None:
        role = name.split(" | ")[-2] if " | " in name else ""
        phase = (role in share.ROLES and share.of(role).phase) or name
        if (host.name, phase) not in self._announced:
            self._announced.add((host.name, phase))
            PROGRESS.info(f"{host.print_prefix}{click.style(phase, bold=True)}")


def follow(state: State) -> None:
    follower = Follower()
    state.add_callback_handler(follower)
    logger.filters.insert(0, follower)  # ahead of one that keeps the log brief


def keep_brief() -> None:
    """Of pyinfra's own log only the warnings are left. Its errors are told in the deploy's last lines."""
    logger.addFilter(_is_a_warning)


def _is_a_warning(record: logging.LogRecord) -> bool:
    return record.levelno == logging.WARNING and "No hosts remaining" not in record.getMessage()


def _name(state: State, operation: str) -> str:
    return ", ".join(sorted(state.get_op_meta(operation).names))


def _prefix(host: Host) -> str:
    return click.unstyle(host.print_prefix)
