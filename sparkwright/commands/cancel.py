from argparse import ArgumentParser, Namespace

from sparkwright.commands import _hosts
from sparkwright.errors import Failure
from sparkwright.purpose import Purpose


def add_arguments(parser: ArgumentParser) -> None:
    _hosts.add_options(parser, "sparkwright cancel --limit spark1")


def run(args: Namespace) -> int:
    from sparkwright.deploying.activate import cancel

    cancelled: list[bool] = []
    status = _hosts.on_each(_hosts.servers(args, Purpose.RESCUE), lambda host: cancelled.append(cancel(host)))
    if not (status or any(cancelled)):
        raise Failure("No activation is under way. `sparkwright rollback` goes back from one that has ended.")
    return status
