"""Sends a bundle's files to a host, going on from wherever an earlier transfer ended."""

import time

from pyinfra.api import Host

from host.contract import paths
from host.contract.wording import REPORT_SECONDS, Say, transfer_line
from sparkwright import remote
from sparkwright.errors import Failure
from sparkwright.remote import streams

from .manifest import Bundle

CHUNK = 1 << 20
# The SSH user writes the files, since bytes cannot share sudo's standard input with a password.
OPEN = f"""install -d -m 755 {paths.VAR} {paths.BUNDLE} $folders && chown -R "${{SUDO_UID:-0}}" $folders
df -B1 --output=avail {paths.BUNDLE} | tail -n 1; find {paths.BUNDLE} -type f -printf '%P %s\\n'"""
CLOSE = f"chown -R root:root {paths.BUNDLE} && cd {paths.BUNDLE} && sha256sum --check --quiet - 2>/dev/null || true"


def send(host: Host, bundle: Bundle, names: list[str], say: Say) -> None:
    say(f"Checking {len(names)} files of {bundle.folder}")
    bundle.check_hashes(names)
    for _ in range(2):  # a power cut can leave zeros in what had arrived
        _append(host, bundle, names, say)
        sums = "\n".join(f"{bundle.files[name].sha256}  {name}" for name in names)
        names = [line.partition(":")[0] for line in remote.shell(host, CLOSE, sums).splitlines()]
        if not names:
            return
        remote.shell(host, f"cd {paths.BUNDLE} && rm -f {' '.join(names)}")
    raise Failure(f"{names[0]} was damaged on its way to the host, twice. Check the host's disk.")


def _append(host: Host, bundle: Bundle, names: list[str], say: Say) -> None:
    folders = " ".join(sorted({f"{paths.BUNDLE}/{name.partition('/')[0]}" for name in names}))
    free, *listing = remote.shell(host, f"folders='{folders}'\n{OPEN}").splitlines()
    arrived = {name: int(size) for name, _, size in (line.rpartition(" ") for line in listing)}
    total = sum(bundle.files[name].size for name in names)
    done = sum(min(arrived.get(name, 0), bundle.files[name].size) for name in names)
    if total - done > int(free):
        raise Failure(f"The disk of {paths.BUNDLE} is too full for {(total - done) / 1e6:,.0f} MB. Free some space.")
    say(f"Resuming the transfer at {done / 1e6:,.0f} MB" if done else f"Sending {total / 1e6:,.0f} MB")
    mark = (time.monotonic(), done)
    for name in (name for name in names if arrived.get(name, -1) < bundle.files[name].size):
        with (
            (bundle.folder / name).open("rb") as source,
            streams.command(host, f"umask 022; cat >>{paths.BUNDLE}/{name}") as (sink, _),
        ):
            source.seek(arrived.get(name, 0))
            while chunk := source.read(CHUNK):
                sink.write(chunk)
                done += len(chunk)
                if (seconds := time.monotonic() - mark[0]) >= REPORT_SECONDS:
                    say(transfer_line("bundle", done, total, (done - mark[1]) / seconds))
                    mark = (time.monotonic(), done)
