"""The few things that the supervisor asks of systemd."""

import os
import socket
import subprocess

from host.contract.errors import Problem


def systemctl(*arguments: str) -> str:
    result = subprocess.run(["systemctl", *arguments], capture_output=True, text=True)
    if result.returncode:
        raise Problem(f"systemctl {' '.join(arguments)} failed: {result.stderr.strip()}")
    return result.stdout


def show(unit: str, *properties: str) -> dict[str, str]:
    lines = systemctl("show", f"--property={','.join(properties)}", unit).splitlines()
    return dict(line.split("=", 1) for line in lines)


def launch(unit: str) -> None:
    """Starts a unit without waiting for it, however often it has failed."""
    forget_failures(unit)
    systemctl("start", "--no-block", unit)


def keep_running(unit: str) -> None:
    """From now on, and with its new settings."""
    systemctl("enable", unit)
    systemctl("restart", unit)


def retire(unit: str) -> None:
    if show(unit, "LoadState")["LoadState"] != "not-found":
        systemctl("disable", "--now", unit)


def tell_ready() -> None:
    """From a unit of Type=notify."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link:
        link.sendto(b"READY=1", os.environ["NOTIFY_SOCKET"].replace("@", "\0"))


def transient(unit: str, properties: list[str]) -> list[str]:
    """The start of a command line that runs the rest as a unit, so that stopping it leaves nothing behind."""
    return ["systemd-run", "--quiet", "--collect", f"--unit={unit}", *(f"--property={each}" for each in properties)]


def is_busy(unit: str) -> bool:
    shown = show(unit, "ActiveState", "Job")
    return shown["ActiveState"] not in ("inactive", "failed") or bool(shown["Job"])


def is_queued(unit: str) -> bool:
    """Whether systemd is about to start or stop it, or is doing so. A pause between restarts does not count."""
    return bool(show(unit, "Job")["Job"])


def forget_failures(unit: str) -> None:
    """Resets the pause between restarts. It fails, harmlessly, for a unit that is not loaded."""
    subprocess.run(["systemctl", "reset-failed", unit], capture_output=True)


def journal(unit: str, since: float) -> list[str]:
    command = ["journalctl", "--unit", unit, f"--since=@{since:.6f}", "--output=cat", "--no-pager"]
    subprocess.run(["journalctl", "--sync"], capture_output=True)
    return subprocess.run(command, capture_output=True, errors="replace").stdout.splitlines()
