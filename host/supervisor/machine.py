"""What a verdict rests on besides the release: an update of any of it makes the box unverified."""

import platform
import re
from pathlib import Path


def boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def fingerprint() -> dict[str, str]:
    return {
        "kernel": platform.release(),
        "driver": _text("/sys/module/nvidia/version").strip() or "none",
        "os": platform.freedesktop_os_release()["PRETTY_NAME"],
        "dgx_os": dgx_version(_text("/etc/dgx-release")) or "none",
    }


def dgx_version(release_file: str) -> str | None:
    """Each update appends an OTA version to the build version, and the last one counts."""
    versions = re.findall(r'^DGX_(?:SWBUILD|OTA)_VERSION="?([\w.-]+)', release_file, re.MULTILINE)
    return versions[-1] if versions else None


def _text(path: str) -> str:
    return Path(path).read_text(errors="replace") if Path(path).exists() else ""
