import json
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from dataclasses import fields, replace
from typing import get_origin

from host.contract.calls import Supervisor
from host.contract.replies import Description, Status
from host.contract.servers import Server
from sparkwright.commands import _hosts
from sparkwright.errors import Failure
from sparkwright.purpose import Purpose

# Every field is there, so that a script which reads one of them does not break on a host that is down.
UNKNOWN = dict.fromkeys(field.name for field in fields(Status)) | {
    **{field.name: [] for field in fields(Status) if get_origin(field.type) is list},
    "servers": {},
    "healthy": False,
    "verified": False,
    "unverified_because": "the host could not be read",
}


def add_arguments(parser: ArgumentParser) -> None:
    _hosts.add_options(parser, "sparkwright status. It exits 1 unless every server is healthy and verified.")
    _hosts.add_server_option(parser)
    parser.add_argument("-v", "--verbose", action="store_true", help="add each activation, crash and event in full")
    parser.add_argument("--json", action="store_true", help="print {host: status}")


def run(args: Namespace) -> int:
    from sparkwright import remote
    from sparkwright.inventory import addresses
    from sparkwright.remote import connections, servers
    from sparkwright.reports import server_text

    found: dict[str, dict[Server, Status]] = {}
    releases: dict[str, dict[str, Description]] = {}
    targets = _hosts.sparks(args, Purpose.RESCUE)

    def read(host: _hosts.Host) -> None:
        statuses, target = remote.supervisor(host).status().of_each, connections.target_of(host)
        chosen = [servers.require(args.server, statuses)] if args.server else statuses
        found[host.name] = {server: addresses.completed(statuses[server], target) for server in chosen}
        for server in () if args.json else chosen:
            releases[server.on(host.name)] = _described(remote.supervisor(host, server=server), statuses[server])

    unreachable = _hosts.on_each(targets, read)
    statuses = {server.on(host): status for host in found for server, status in found[host].items()}
    if args.json:
        documents = {each.name: _document(found[each.name]) if each.name in found else UNKNOWN for each in targets}
        print(json.dumps(documents, default=vars, indent=2))
    else:
        server_text.show(statuses, releases, args.verbose)
    return unreachable or int(not all(map(server_text.is_well, statuses.values())))


def _described(supervisor: Supervisor, status: Status) -> dict[str, Description]:
    """Empty where there is nothing to compare. A host too damaged to say still has its status shown."""
    ids = {*status.good_releases, *filter(None, [status.release])}
    with suppress(Failure):
        return {each: supervisor.describe_release(release_id=each) for each in ids if len(ids) > 1}
    return {}


def _document(statuses: dict[Server, Status]) -> Status:
    """The first server's fields, and each server's in `servers`."""
    return replace(next(iter(statuses.values())), servers={server.name: each for server, each in statuses.items()})
