import time
from argparse import ArgumentParser, Namespace

from sparkwright.commands import _hosts
from sparkwright.errors import BadInput
from sparkwright.purpose import Purpose

POLL_SECONDS = 1
MOST_LINES = 100_000


def add_arguments(parser: ArgumentParser) -> None:
    _hosts.add_options(parser, "sparkwright logs -f --limit spark1")
    _hosts.add_server_option(parser)
    parser.add_argument("-f", "--follow", action="store_true", help="keep printing new lines; takes one host")
    parser.add_argument("-n", "--lines", type=int, default=200, metavar="N", help="how far back; default: 200")


def run(args: Namespace) -> int:
    from sparkwright import remote
    from sparkwright.remote import servers

    if not 0 < args.lines <= MOST_LINES:
        raise BadInput(f"--lines takes 1 to {MOST_LINES:,}.")
    targets = _hosts.sparks(args, Purpose.RESCUE)
    if args.follow:
        _hosts.the_one(targets)

    def show(host: _hosts.Host) -> None:
        cursor, read = None, remote.supervisor(host).logs
        if args.server:
            read = remote.supervisor(host, server=servers.chosen(host, args.server)[0]).own_logs
        while True:
            news = read(lines=args.lines, cursor=cursor)
            for line in news.lines:
                print(f"[{host.name}] {line}", flush=True)
            if not args.follow:
                return
            cursor = news.cursor
            time.sleep(POLL_SECONDS)

    return _hosts.on_each(targets, show)
