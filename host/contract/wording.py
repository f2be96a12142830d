"""Readings and progress, which both sides put into words."""

import re
from collections.abc import Callable

from . import paths

REPORT_SECONDS = 5
Say = Callable[[str], None]


def transfer_line(name: str, done: int, total: int, rate: float) -> str:
    seconds = (total - done) / rate
    left = f"{seconds / 60:.0f} min" if seconds > 90 else f"{seconds:.0f} s"
    return f"{name}: {done / 1e6:,.0f} of {total / 1e6:,.0f} MB, {rate / 1e6:.1f} MB/s, {left} left"


def size_of(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.0f} MB"


def missing_models(folder: object) -> tuple[str, str]:
    """The fault, and its remedy."""
    return (
        f"The checkpoints are in {folder} (spark_models_dir), whose disk is not mounted.",
        f"Mount it. If it is gone for good, run `sudo rm {paths.CHECKPOINTS}` on the host, and deploy.",
    )


def dgx_version(release_file: str) -> str | None:
    """Each update appends an OTA version to the build version, and the last one counts."""
    versions = re.findall(r'^DGX_(?:SWBUILD|OTA)_VERSION="?([\w.-]+)', release_file, re.MULTILINE)
    return versions[-1] if versions else None
