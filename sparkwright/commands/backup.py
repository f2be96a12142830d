import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from sparkwright.commands import _hosts
from sparkwright.errors import Failure
from sparkwright.purpose import Purpose


def add_arguments(parser: ArgumentParser) -> None:
    _hosts.add_options(parser, "sparkwright backup lab.backup. It holds keys, so keep it out of git.")
    parser.add_argument("file", type=Path, metavar="FILE", help="an earlier backup there moves to FILE~")


def run(args: Namespace) -> int:
    from host.contract.backup import Backup
    from sparkwright import backup_file, remote
    from sparkwright.inventory.topology import ROUTERS
    from sparkwright.remote import connections
    from sparkwright.roles import router

    before = backup_file.replaceable(args.file)
    backups: dict[str, Backup] = {}

    def back_up(host: _hosts.Host) -> None:
        target = connections.target_of(host)
        backup = remote.supervisor(host).back_up() if target.serves else Backup()
        backups[host.name] = router.backups.with_its_keys(host, backup) if ROUTERS in target.groups else backup

    targets = _hosts.chosen(args, Purpose.RESCUE)
    status = _hosts.on_each(targets, back_up)
    if not backups:
        raise Failure(f"No host could be read, so {args.file} was not written.")
    if earlier := backup_file.write(args.file, backups):
        print(f"The earlier backup is now {earlier}.", file=sys.stderr)
    for name, backup in backups.items():
        keys = len([*backup.owner_keys, *backup.api_keys, *backup.router_keys])
        print(f"{name}: keys {keys}, verifications {len(backup.all_verifications)}, days of usage {len(backup.usage)}.")
    for name in before:
        if name not in backups:
            print(f"{name}: Not read this time. Its backup is {backup_file.age(before[name])}.")
    lacking = [each.name for each in targets if each.name not in before | backups]
    print(f"Wrote {args.file}" + (f", WITHOUT {', '.join(lacking)}." if lacking else "."))
    return status
