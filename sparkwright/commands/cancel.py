from argparse import ArgumentParser, Namespace

from sparkwright.commands import _hosts
from sparkwright.purpose import Purpose


def add_arguments(parser: ArgumentParser) -> None:
    _hosts.add_options(parser, "sparkwright cancel --limit spark1")


def run(args: Namespace) -> int:
    from sparkwright import remote
    from sparkwright.deploying import activate
    from sparkwright.errors import Failure

    cancelled = []

    def cancel_if_activating(host: _hosts.Host) -> None:
        if remote.supervisor(host).status().activating:
            cancelled.append(host.name)
            activate.cancel(host)

    status = _hosts.on_each(_hosts.servers(args, Purpose.RESCUE), cancel_if_activating)
    if not (status or cancelled):
        raise Failure("No activation is under way. `sparkwright rollback` goes back from one that has ended.")
    return status
