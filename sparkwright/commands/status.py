import json
from argparse import ArgumentParser, Namespace

from host.contract.replies import Status
from sparkwright.commands import _hosts
from sparkwright.purpose import Purpose


def add_arguments(parser: ArgumentParser) -> None:
    _hosts.add_options(parser, "sparkwright status. It exits 1 unless every host is healthy and verified.")
    parser.add_argument("--json", action="store_true", help="print {host: status}")


def run(args: Namespace) -> int:
    from sparkwright import remote
    from sparkwright.remote import wording

    statuses: dict[str, Status] = {}
    unreachable = _hosts.on_each(
        _hosts.sparks(args, Purpose.RESCUE), lambda host: statuses.update({host.name: remote.supervisor(host).status()})
    )
    pages = (wording.status_page(name, status) for name, status in statuses.items())
    print(json.dumps(statuses, default=vars, indent=2) if args.json else "\n\n".join(pages))
    return unreachable or int(not all(status.healthy and status.verified for status in statuses.values()))
