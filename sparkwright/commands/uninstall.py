import sys
from argparse import ArgumentParser, Namespace

from sparkwright.commands import _hosts
from sparkwright.errors import Failure
from sparkwright.purpose import Purpose


def add_arguments(parser: ArgumentParser) -> None:
    _hosts.add_options(parser, "sparkwright uninstall --limit spark1")
    parser.add_argument("--checkpoints", action="store_true", help="remove the downloaded checkpoints too")
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask, even in a terminal")


def run(args: Namespace) -> int:
    from sparkwright.roles import uninstall

    targets = _hosts.chosen(args, Purpose.RESCUE)
    names = ", ".join(target.name for target in targets)
    if sys.stdin.isatty() and not args.yes:
        print(f"Remove the server, its keys and its reports from {names}? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise Failure("Nothing was removed.")
    return _hosts.on_each(targets, lambda host: print(f"{host.name}: {uninstall.remove(host, args.checkpoints)}"))
