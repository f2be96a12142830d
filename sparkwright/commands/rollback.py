import re
import sys
from argparse import ArgumentParser, Namespace

from pyinfra.api import Host

from sparkwright import connections, lease, wording
from sparkwright.activate import activate
from sparkwright.commands import _hosts
from sparkwright.errors import BadInput


def add_arguments(parser: ArgumentParser) -> None:
    _hosts.add_options(parser, "sparkwright rollback --limit spark1")
    parser.add_argument("release", nargs="?", metavar="RELEASE", help="default: the good one before the current one")


def run(args: Namespace) -> int:
    if args.release is not None and not re.fullmatch(r"[0-9a-f]{12}", args.release):
        raise BadInput(f"{args.release} is not a release id. `sparkwright status` lists them.")

    def roll_back(host: Host) -> None:
        lease.take(host)
        status = activate(host, args.release, lambda line: print(f"[{host.name}] {line}", file=sys.stderr))
        lease.give_back(host)
        print(wording.how_to_connect(host.name, status))

    return connections.on_each(_hosts.chosen(args), roll_back)
