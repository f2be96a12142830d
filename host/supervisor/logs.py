"""The journal of the kit's units, without the inventory's secrets."""

import subprocess
from contextlib import suppress
from typing import Any

from . import paths, release
from .errors import Problem

CURSOR = "-- cursor: "


def read(lines: int, cursor: str | None) -> dict[str, Any]:
    """The last `lines`, or all after the cursor; and the cursor to go on from."""
    start = f"--after-cursor={cursor}" if cursor else f"--lines={lines}"
    command = ["journalctl", "--unit=sparkwright-*", start, "--show-cursor", "--no-hostname", "--quiet", "--no-pager"]
    text = subprocess.run(command, capture_output=True, errors="replace").stdout
    for manifest in paths.RELEASES.glob(f"*/{release.MANIFEST}"):
        with suppress(Problem, TypeError):  # edited by hand, which is when the log is wanted
            text = release.load(manifest.parent.name).redact(text)
    found = text.splitlines()
    if found and found[-1].startswith(CURSOR):
        cursor = found.pop().removeprefix(CURSOR)
    return {"lines": found, "cursor": cursor}
