"""A router's share of a backup, which is its keys. In shell, since a router has no supervisor."""

from dataclasses import replace

from pyinfra.api import Host

from host.contract import keys as key_file
from host.contract import paths
from host.contract.backup import Backup
from sparkwright import remote
from sparkwright.errors import Failure

# The folder's birth stays through any rotation of keys, and changes with a wipe.
READ = f"stat -c '%i %w' {paths.ROUTER_KEYS.parent} 2>/dev/null || echo; cat {paths.ROUTER_KEYS} 2>/dev/null || true"


def with_its_keys(router: Host, backup: Backup) -> Backup:
    installation, *lines = remote.shell(router, READ).splitlines() or [""]
    return replace(backup, router_installation=installation, router_keys=lines)


def restore(router: Host, backup: Backup, revoked_keys_too: bool) -> str:
    if not (now := with_its_keys(router, Backup())).router_keys:
        raise Failure("No router is deployed on this host. Run `sparkwright deploy`.")
    if not (missing := key_file.lacking("\n".join(now.router_keys), backup.router_keys)):
        return "The router has all its keys."
    if now.router_installation == backup.router_installation and not revoked_keys_too:
        return f"Left out {len(missing)} of the router's keys, deleted since. --all-keys brings them back."
    draft, lines = f"{paths.ROUTER_KEYS}.new", "\n".join([*missing, *now.router_keys])
    remote.shell(router, f"umask 077; cat >{draft} && mv {draft} {paths.ROUTER_KEYS}", lines)
    return f"Added router keys {len(missing)}. Run `sparkwright deploy` to have the servers accept them."
