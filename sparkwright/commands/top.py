import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from contextlib import suppress

from sparkwright.commands import _hosts
from sparkwright.purpose import Purpose


def add_arguments(parser: ArgumentParser) -> None:
    _hosts.add_options(parser, "sparkwright top. Ctrl-C ends it.")
    parser.add_argument("--once", action="store_true", help="print it once; exits 1 if a host cannot be read")
    parser.add_argument("--json", action="store_true", help="print {host: figures} on one line, each second")


def run(args: Namespace) -> int:
    from sparkwright.top import screen, watching

    def show(pages: Iterable[screen.Hosts]) -> None:
        if args.json:
            for hosts in pages:
                print(json.dumps(hosts, default=vars), flush=True)
        else:
            screen.show(pages, is_live=not args.once)

    with watching.watched(_hosts.sparks(args, Purpose.RESCUE)) as each_second:
        if args.once:
            show([hosts := next(each_second)])
            return int(any(host.problem for host in hosts.values()))
        with suppress(KeyboardInterrupt):
            show(each_second)
    return 0
