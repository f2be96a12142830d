import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from sparkwright.commands import _hosts
from sparkwright.errors import BadInput
from sparkwright.purpose import Purpose


def add_arguments(parser: ArgumentParser) -> None:
    _hosts.add_options(parser, "sparkwright deploy && sparkwright restore lab.backup")
    parser.add_argument("file", type=Path, metavar="FILE", help="from `sparkwright backup`")
    parser.add_argument("--all-keys", action="store_true", help="also keys that were deleted on the host since")


def run(args: Namespace) -> int:
    from sparkwright import backup_file, remote
    from sparkwright.inventory.topology import ROUTERS
    from sparkwright.remote import connections
    from sparkwright.roles import router

    backups, targets = backup_file.read(args.file), _hosts.chosen(args, Purpose.RESCUE)
    if not (known := [target for target in targets if target.name in backups]):
        names = ", ".join(backups) or "no host"
        raise BadInput(f"{args.file} is a backup of {names}. Give the host that name in the inventory.")
    for name in (target.name for target in targets if target.name not in backups):
        print(f"{name}: The backup holds nothing of this host.", file=sys.stderr)

    def restore(host: _hosts.Host) -> None:
        target, backup = connections.target_of(host), backups[host.name]
        print(f"{host.name}: Its backup is {backup_file.age(backup)}.", file=sys.stderr)
        if target.serves:
            back = remote.supervisor(host).restore(backup=backup, revoked_keys_too=args.all_keys)
            added = f"keys: {back.keys}, verifications: {back.verifications}, counted requests: {back.requests}"
            print(f"{host.name}: Restored what the host lacked ({added}).")
            if back.shut_out:
                print(f"  Shut out {', '.join(back.shut_out)}, whose keys were revoked before the backup.")
            if back.keys_left_out:
                print(f"  Left out {back.keys_left_out} of its keys, deleted since. --all-keys brings them back.")
        if ROUTERS in target.groups and backup.router_keys:
            print(f"{host.name}: {router.backups.restore(host, backup, args.all_keys)}")

    return _hosts.on_each(known, restore)
