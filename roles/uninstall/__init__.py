"""Undoes the other roles. In shell, since Python may be among the packages that go."""

import shlex
from pathlib import Path

from pyinfra.api import Host

from host.supervisor import paths
from roles import base, service
from roles.router import haproxy
from sparkwright import lease, remote

MADE = (
    *(paths.CURRENT, paths.RELEASES, paths.RUNTIMES, paths.TOOLS, paths.BIN, paths.PROGRAM, paths.KEYS),
    *(paths.STATE, paths.REPORTS, paths.VERIFICATIONS, paths.COMPILE_CACHES, paths.UV_CACHE, paths.BUNDLE),
    *(paths.LINK, paths.ROUTER_KEYS, paths.ROUTER_CONFIG),
)
WEIGHTS = (paths.CHECKPOINTS, paths.CHECKPOINT_RECORDS)


def remove(host: Host, checkpoints_too: bool) -> str:
    """Says what is left."""
    variables = {
        "user": [paths.USER],
        "engine": [paths.ENGINE_UNIT],
        "timer": [paths.VERIFY_TIMER],
        "enabled": [paths.ENGINE_UNIT, paths.VERIFY_TIMER, paths.CLUSTER_UNIT, paths.ROUTER_UNIT],
        "placed": [*service.UNITS, *haproxy.UNIT, *base.DROP_INS],
        "profile": [base.PROFILE],
        "made": [*MADE, *(WEIGHTS if checkpoints_too else ())],
        "added": [paths.PACKAGES_ADDED],
        "swappiness": [paths.SWAPPINESS_BEFORE],
        "folders": [paths.OPT, paths.VAR, paths.KEYS.parent],
        "run": [paths.RUN],
    }
    script = "".join(f"{name}={shlex.quote(' '.join(map(str, words)))}\n" for name, words in variables.items())
    lease.take(host)
    left = remote.shell(host, script + Path(__file__).with_name("uninstall.sh").read_text("utf-8"))
    return "\n".join(["Uninstalled.", *(f"  Kept {line}" for line in left.splitlines())])
