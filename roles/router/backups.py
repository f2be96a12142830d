"""A router's share of a backup, which is its keys. In shell, since a router has no supervisor."""

from dataclasses import replace

from pyinfra.api import Host

from host.contract import keys as key_file
from host.contract import paths
from host.contract.backup import Backup, lost_in_a_wipe, note_of_restored
from sparkwright import remote
from sparkwright.errors import Failure

# The folder's inode and creation time identify the installation: only a wipe changes them.
READ = f"stat -c '%i %w' {paths.ROUTER_KEYS.parent} 2>/dev/null || echo; cat {paths.ROUTER_KEYS} 2>/dev/null || true"


def with_its_keys(router: Host, backup: Backup) -> Backup:
    installation, *lines = remote.shell(router, READ).splitlines() or [""]
    return replace(backup, router_installation=installation, router_keys=lines)


def restore(router: Host, backup: Backup, revoked_keys_too: bool) -> str:
    if not (now := with_its_keys(router, Backup())).router_keys:
        raise Failure("No router is deployed on this host. Run `sparkwright deploy`.")
    if not (missing := key_file.lacking("\n".join(now.router_keys), backup.router_keys)):
        return "The router has all its keys."
    restored_before = remote.shell(router, f"cat {paths.RESTORED_KEYS} 2>/dev/null || true")
    was_wiped = now.router_installation != backup.router_installation
    to_add = missing if revoked_keys_too else lost_in_a_wipe(missing, was_wiped, restored_before)
    said = []
    if to_add:
        remote.write(router, paths.ROUTER_KEYS, "".join(f"{line}\n" for line in [*to_add, *now.router_keys]).encode())
        remote.shell(router, f"umask 077; cat >>{paths.RESTORED_KEYS}", note_of_restored(to_add))
        said.append(f"Added router keys {len(to_add)}. Run `sparkwright deploy` to have the servers accept them.")
    if left_out := len(missing) - len(to_add):
        said.append(f"Left out {left_out} of the router's keys, deleted since. --all-keys brings them back.")
    return " ".join(said)
