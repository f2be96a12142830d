"""Shares apt with the host's own updater, which DGX OS runs after each boot."""

import time

import gevent
from pyinfra.api import Host

from host.contract import paths
from host.contract.secrecy import redact
from host.contract.wording import Say
from sparkwright import remote
from sparkwright.errors import Failure

CONFIG = paths.RUN / "apt.conf"
ENVIRONMENT = f"APT_CONFIG={CONFIG} DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 LC_ALL=C"
PATIENCE_SECONDS = 600
POLL_SECONDS = 2
UPDATE_TRIES = 3
UPDATE_SECONDS = remote.ANSWER_SECONDS - 30
# apt itself waits only for the last two, and in silence.
LOCKS = ("/var/lib/apt/lists/lock", "/var/cache/apt/archives/lock", "/var/lib/dpkg/lock-frontend", "/var/lib/dpkg/lock")
# Without --error-on, a mirror that cannot be reached counts as success.
UPDATE = f"{ENVIRONMENT} timeout --verbose {UPDATE_SECONDS} apt-get -qq update --error-on=any"


def await_turn(host: Host, say: Say) -> None:
    deadline, named = time.monotonic() + PATIENCE_SECONDS, ""
    while holders := _holders(host):
        if time.monotonic() > deadline:
            raise Failure(f"apt is still in use by {holders}. Let that finish or end it, and try again.")
        if holders != named:
            say(f"Waiting for apt, which is in use by {holders}")
            named = holders
        gevent.sleep(POLL_SECONDS)


def update(host: Host, say: Say) -> None:
    """One broken source of the owner's is no reason to stop, since the packages may well come from the others."""
    for _ in range(UPDATE_TRIES):
        await_turn(host, say)
        try:
            remote.shell(host, UPDATE)
            return
        except Failure as failure:
            complaint = redact(str(failure), [])
        if not _holders(host):  # or another program took the lock just before we did
            break
    say(f"Warning: apt could not refresh all its lists, so the install may use old ones.\n{complaint}")


def _holders(host: Host) -> str:
    held = remote.shell(host, "lslocks --noheadings --raw --output PID,COMMAND,PATH").splitlines()
    rows = (line.split(" ") for line in held)
    return ", ".join(sorted({f"{command} (process {pid})" for pid, command, path in rows if path in LOCKS}))
