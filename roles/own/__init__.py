"""Runs the user's own roles, before the release is placed: if one fails, the server has not been touched."""

from collections.abc import Iterator

from pyinfra import host, state
from pyinfra.api import Host, State
from pyinfra.context import ctx_config, ctx_host, ctx_inventory, ctx_state

from sparkwright.deploying import own_roles
from sparkwright.deploying.steps import refuse
from sparkwright.errors import Failure


def apply() -> None:
    try:
        own_roles.add_operations(state.inventory.get_host(host.name))
    except Failure as failure:
        refuse(failure)


def preview(connected: Host) -> Iterator[str]:
    """pyinfra's own change detection, which reads the host and runs no command of an operation."""
    dry: State = connected.state
    own_roles.prefer_the_users_modules()
    with ctx_state.use(dry), ctx_config.use(dry.config), ctx_inventory.use(dry.inventory), ctx_host.use(connected):
        own_roles.add_operations(connected)
    for operation, work in dry.ops[connected].items():
        if work.operation_meta.will_change:
            condition = ", if its condition holds" if work.global_arguments["_if"] else ""
            yield f"Run {', '.join(dry.get_op_meta(operation).names)}{condition}."
