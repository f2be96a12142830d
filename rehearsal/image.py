"""The disposable hosts' base image: Debian with systemd, sshd and sudo, and nothing that the kit should install."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

from sparkwright.errors import Failure

from .cache import CACHE, exclusively

USER = "lab"
SUITE = "trixie"
PACKAGES = "systemd,systemd-sysv,libpam-systemd,dbus,openssh-server,sudo,procps,iproute2,ca-certificates,tzdata"
# What this machine needs: each program, and its Debian or Ubuntu package.
TOOLS = {
    "mmdebstrap": "mmdebstrap",
    "systemd-nspawn": "systemd-container",
    "slirp4netns": "slirp4netns",
    "ip": "iproute2",
    "ssh": "openssh-client",
}
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
BASE = CACHE / f"base-{hashlib.sha256(f'{SUITE} {PACKAGES}'.encode()).hexdigest()[:12]}"
KEY = CACHE / "id_ed25519"


def build() -> None:
    """Once; later calls return at once."""
    with exclusively("image"):
        _install_tools()
        if BASE.exists():
            return
        print("Building the base image, once...", file=sys.stderr)
        draft = BASE.with_suffix(".new")
        _run("rm", "-rf", "--one-file-system", draft)
        _run("mmdebstrap", "--variant=apt", f"--keyring={KEYRING}", f"--include={PACKAGES}", SUITE, draft, *_mirror())
        _run("chroot", draft, "/usr/sbin/useradd", "--create-home", "--shell", "/bin/bash", USER)
        (draft / "etc/sudoers.d" / USER).write_text(f"{USER} ALL=(ALL) NOPASSWD: ALL\n")
        if not KEY.exists():
            _run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", USER, "-f", KEY)
        _run("install", "-D", "-m", "644", KEY.with_suffix(".pub"), draft / "home" / USER / ".ssh/authorized_keys")
        _run("chroot", draft, "chown", "-R", f"{USER}:", f"/home/{USER}")
        draft.rename(BASE)


def extract(folder: Path, packages: str, *options: str, suite: str = SUITE) -> None:
    """Unpacks Debian's packages and runs none of their scripts, so they may be for any architecture."""
    with exclusively("image"):
        _install_tools()
    chosen = ["--variant=extract", f"--keyring={KEYRING}", f"--include={packages}", *options]
    _run("mmdebstrap", *chosen, suite, folder, *_mirror())


def _install_tools() -> None:
    missing = [package for program, package in TOOLS.items() if not shutil.which(program)]
    missing += [] if KEYRING.exists() else ["debian-archive-keyring"]
    if missing and not shutil.which("apt-get"):
        raise Failure(f"The rehearsal needs {', '.join(missing)}. Install them, or use Debian or Ubuntu.")
    if missing:
        print(f"Installing {', '.join(missing)}...", file=sys.stderr)
        subprocess.run(["apt-get", "update"], capture_output=True)  # one stale source of the user's is no obstacle
        _run("apt-get", "install", "--yes", *missing)


def _mirror() -> list[str]:
    """This machine's own Debian mirror, if it has one; else mmdebstrap's default."""
    query = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
    listed = subprocess.run(query, capture_output=True, text=True).stdout if shutil.which("apt-get") else ""
    return [uri for uri in listed.split() if uri.endswith("/debian/") and "debian" in uri.split("/")[2]][:1]


def _run(*command: str | Path) -> None:
    environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    result = subprocess.run(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode:
        raise Failure(f"{command[0]} failed:\n{result.stdout[-2000:]}")
