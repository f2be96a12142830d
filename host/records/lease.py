"""Reads the lease, which a controller takes and renews by itself."""

import time
from pathlib import Path

from host.contract import paths
from host.contract.calls import LEASE_EXPIRY_SECONDS


def is_held_by(holder: str) -> bool:
    """A holder is gone when its session has ended, or when it no longer renews, as a closed laptop does."""
    try:
        _, session, name = paths.LEASE.read_text().split(" ", 2)
        is_fresh = time.time() - paths.LEASE.stat().st_mtime < LEASE_EXPIRY_SECONDS
        return is_fresh and name.startswith(holder) and Path(f"/proc/{session}/exe").exists()
    except (OSError, ValueError):
        return False
