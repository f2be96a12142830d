import json
from argparse import ArgumentParser, Namespace

from host.contract.replies import Usage
from sparkwright.commands import _hosts, _times
from sparkwright.purpose import Purpose


def add_arguments(parser: ArgumentParser) -> None:
    _hosts.add_options(parser, "sparkwright usage --since 7d")
    parser.add_argument("--since", type=_times.day, default="", metavar="WHEN", help="a date, today, yesterday or 7d")
    parser.add_argument(
        "--json", action="store_true", help="print {host: {name: counts}}, split in `days` and `models`"
    )


def run(args: Namespace) -> int:
    from sparkwright import remote
    from sparkwright.reports import usage_text

    found: dict[str, Usage] = {}

    def read(host: _hosts.Host) -> None:
        found[host.name] = remote.supervisor(host).usage(since=args.since)

    status = _hosts.on_each(_hosts.servers(args, Purpose.RESCUE), read)
    if args.json:
        print(json.dumps({host: usage_text.by_name(usage) for host, usage in found.items()}, default=vars, indent=2))
    else:
        print(usage_text.text(found))
    return status
