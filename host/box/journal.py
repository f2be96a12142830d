"""The journal of the kit's units, without the inventory's secrets."""

import subprocess

from host.contract.replies import Log
from host.records import releases, servers

CURSOR = "-- cursor: "


def read(lines: int, cursor: str | None) -> Log:
    """The last `lines`, or all after the cursor; and the cursor to go on from."""
    start = f"--after-cursor={cursor}" if cursor else f"--lines={lines}"
    command = ["journalctl", "--unit=sparkwright-*", start, "--show-cursor", "--no-hostname", "--quiet", "--no-pager"]
    text = subprocess.run(command, capture_output=True, errors="replace").stdout
    for server in servers.on_this_box():
        for release in releases.all_readable(server):
            text = release.redact(text)
    found = text.splitlines()
    if found and found[-1].startswith(CURSOR):
        cursor = found.pop().removeprefix(CURSOR)
    return Log(found, cursor)
