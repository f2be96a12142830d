"""The journal of the kit's units, without the inventory's secrets."""

import subprocess

from host.contract.replies import Log
from host.contract.servers import Server
from host.records import releases, servers

CURSOR = "-- cursor: "


def read(lines: int, cursor: str | None, only: Server | None = None) -> Log:
    """The last `lines`, or all after the cursor; and the cursor to go on from."""
    start = f"--after-cursor={cursor}" if cursor else f"--lines={lines}"
    units = (only.unit, only.activate_unit, only.verify_unit) if only else ("sparkwright-*",)
    command = ["journalctl", start, "--show-cursor", "--no-hostname", "--quiet", "--no-pager"]
    command += [f"--unit={unit}" for unit in units]
    if not only and len(servers.on_this_box()) > 1:
        command.append("--output=with-unit")  # or all engines would go by one name
    text = subprocess.run(command, capture_output=True, errors="replace").stdout
    for server in servers.on_this_box():
        for release in releases.all_readable(server):
            text = release.redact(text)
    found = text.splitlines()
    if found and found[-1].startswith(CURSOR):
        cursor = found.pop().removeprefix(CURSOR)
    return Log(found, cursor)
