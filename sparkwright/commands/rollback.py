import re
from argparse import ArgumentParser, Namespace

from sparkwright.commands import _hosts
from sparkwright.errors import BadInput
from sparkwright.purpose import Purpose


def add_arguments(parser: ArgumentParser) -> None:
    _hosts.add_options(parser, "sparkwright rollback --limit spark1")
    _hosts.add_server_option(parser, default="main")
    _hosts.add_now_option(parser)
    parser.add_argument("release", nargs="?", metavar="RELEASE", help="default: the good one before the current one")


def run(args: Namespace) -> int:
    from sparkwright.deploying.activate import activate_by_hand

    if args.release is not None and not re.fullmatch(r"[0-9a-f]{12}", args.release):
        raise BadInput(f"{args.release} is not a release id. `sparkwright status` lists them.")
    return _hosts.on_each(
        _hosts.servers(args, Purpose.RESCUE),
        lambda host: activate_by_hand(host, args.release, args.now, args.server),
        stop_at_failure=True,
    )
