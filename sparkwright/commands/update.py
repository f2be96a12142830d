from argparse import ArgumentParser, Namespace
from functools import partial

from sparkwright.commands import _hosts
from sparkwright.purpose import Purpose


def add_arguments(parser: ArgumentParser) -> None:
    _hosts.add_options(parser, "sparkwright update --dry. It exits 1 if the update is refused, or fails.")
    _hosts.add_now_option(parser)
    parser.add_argument("--dry", action="store_true", help="show what apt would change, and stop there")
    _hosts.add_yes_option(parser)
    parser.add_argument("--firmware", action="store_true", help="update the firmware too, with fwupdmgr")


def run(args: Namespace) -> int:
    from sparkwright.updating import session

    options = session.Options(args.dry, args.firmware, args.now, partial(_hosts.agrees, args))
    return session.update_each(_hosts.sparks(args, Purpose.USE), options)
