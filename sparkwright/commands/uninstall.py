from argparse import ArgumentParser, Namespace

from sparkwright.commands import _hosts
from sparkwright.errors import Failure
from sparkwright.purpose import Purpose


def add_arguments(parser: ArgumentParser) -> None:
    _hosts.add_options(parser, "sparkwright uninstall --limit spark1")
    parser.add_argument("--checkpoints", action="store_true", help="remove the downloaded checkpoints too")
    _hosts.add_yes_option(parser)


def run(args: Namespace) -> int:
    from sparkwright.roles import uninstall

    targets = _hosts.chosen(args, Purpose.RESCUE)
    names = ", ".join(target.name for target in targets)
    if not _hosts.agrees(args, f"Remove the server, its keys and its reports from {names}?"):
        raise Failure("Nothing was removed.")
    return _hosts.on_each(targets, lambda host: print(f"{host.name}: {uninstall.remove(host, args.checkpoints)}"))
