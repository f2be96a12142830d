"""Readings and progress, which both sides put into words."""

import re
from collections.abc import Callable

REPORT_SECONDS = 5
Say = Callable[[str], None]


def transfer_line(name: str, done: int, total: int, rate: float) -> str:
    seconds = (total - done) / rate
    left = f"{seconds / 60:.0f} min" if seconds > 90 else f"{seconds:.0f} s"
    return f"{name}: {done / 1e6:,.0f} of {total / 1e6:,.0f} MB, {rate / 1e6:.1f} MB/s, {left} left"


def dgx_version(release_file: str) -> str | None:
    """Each update appends an OTA version to the build version, and the last one counts."""
    versions = re.findall(r'^DGX_(?:SWBUILD|OTA)_VERSION="?([\w.-]+)', release_file, re.MULTILINE)
    return versions[-1] if versions else None
