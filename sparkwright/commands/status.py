import json
from argparse import ArgumentParser, Namespace
from dataclasses import fields
from typing import get_origin

from host.contract.replies import Status
from sparkwright.commands import _hosts
from sparkwright.purpose import Purpose

# Every field is there, so that a script which reads one of them does not break on a host that is down.
UNKNOWN = dict.fromkeys(field.name for field in fields(Status)) | {
    **{field.name: [] for field in fields(Status) if get_origin(field.type) is list},
    "healthy": False,
    "verified": False,
    "unverified_because": "the host could not be read",
}


def add_arguments(parser: ArgumentParser) -> None:
    _hosts.add_options(parser, "sparkwright status. It exits 1 unless every host is healthy and verified.")
    parser.add_argument("--json", action="store_true", help="print {host: status}")


def run(args: Namespace) -> int:
    from sparkwright import remote
    from sparkwright.inventory import addresses
    from sparkwright.remote import connections, status_text

    statuses: dict[str, Status] = {}
    targets = _hosts.sparks(args, Purpose.RESCUE)

    def read(host: _hosts.Host) -> None:
        statuses[host.name] = addresses.completed(remote.supervisor(host).status(), connections.target_of(host))

    unreachable = _hosts.on_each(targets, read)
    if args.json:
        print(json.dumps({each.name: statuses.get(each.name, UNKNOWN) for each in targets}, default=vars, indent=2))
    else:
        print("\n\n".join(status_text.status_page(name, status) for name, status in statuses.items()))
    return unreachable or int(
        not all(each.healthy and each.verified and not status_text.shut_out(each) for each in statuses.values())
    )
