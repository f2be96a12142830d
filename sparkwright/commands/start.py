from argparse import ArgumentParser, Namespace

from sparkwright.commands import _hosts
from sparkwright.purpose import Purpose


def add_arguments(parser: ArgumentParser) -> None:
    _hosts.add_options(parser, "sparkwright start --limit spark1")
    _hosts.add_server_option(parser)


def run(args: Namespace) -> int:
    from sparkwright.deploying.activate import start_by_hand

    return _hosts.on_each(_hosts.servers(args, Purpose.RESCUE), lambda host: start_by_hand(host, args.server))
