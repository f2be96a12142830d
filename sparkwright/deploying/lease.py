"""One deploy at a time on a host. In shell, since the first deploy may find no Python there."""

import getpass
import os
import secrets
import shlex
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import gevent
from pyinfra.api import Host

from host.contract import paths
from host.contract.calls import LEASE_EXPIRY_SECONDS
from sparkwright import remote
from sparkwright.errors import Failure

FILE = paths.LEASE
TOKEN = secrets.token_hex(8)
RENEW_SECONDS, EXPIRY_SECONDS = 20, LEASE_EXPIRY_SECONDS

# The holder is alive while its SSH session (or, for @local, pyinfra itself) is, and while it renews: the session of
# a closed laptop lingers for hours.
TAKE = """
mkdir -p -m 755 {run}; exec 9<{run}; flock 9
if [ -e {file} ]; then
    read -r token pid holder <{file}
    age=$(($(date +%s) - $(stat -c %Y {file})))
    if [ "$token" != {token} ] && [ "$age" -lt {expiry} ] && [ -e /proc/$pid/exe ]; then
        echo "Another deploy is running on this host: $holder. Wait for it to end." >&2; exit 1
    fi
fi
pid=$$
while grep -qxE 'sh|dash|bash|zsh|fish|env|sudo' /proc/$pid/comm; do
    pid=$(awk '/^PPid/ {{print $2}}' /proc/$pid/status)
done
echo {token} $pid {holder} "since $(date -u +%FT%TZ)" >{file}
"""
IF_OURS = f"! grep -qs ^{TOKEN} {FILE} ||"


def holder() -> str:
    return f"{getpass.getuser()}@{socket.gethostname()} (pid {os.getpid()})"


def take(host: Host) -> None:
    script = TAKE.format(run=paths.RUN, file=FILE, token=TOKEN, expiry=EXPIRY_SECONDS, holder=shlex.quote(holder()))
    remote.shell(host, script)
    gevent.spawn(_renew, host)


def give_back(host: Host) -> None:
    remote.shell(host, f"{IF_OURS} rm {FILE}")


@contextmanager
def held(host: Host) -> Iterator[None]:
    """After a failure the lease ends with the connection."""
    take(host)
    yield
    give_back(host)


def _renew(host: Host) -> None:
    while host.connected:
        gevent.sleep(RENEW_SECONDS)
        with suppress(Failure):  # the deploy itself reports a lost connection
            remote.shell(host, f"{IF_OURS} touch {FILE}")
