"""System packages, the service user, the key, the supervisor, and SSH's protection under memory pressure."""

import hashlib
from base64 import b64encode
from collections.abc import Iterator
from pathlib import Path

from pyinfra import host, state
from pyinfra.api import FunctionCommand, Host, deploy, operation
from pyinfra.facts.deb import DebPackages
from pyinfra.facts.files import File, Sha256File
from pyinfra.operations import apt, files, server

from host.supervisor import paths
from roles.plan import Plan
from roles.steps import step
from sparkwright import lease, remote
from sparkwright.errors import Failure
from sparkwright.settings import Settings

from . import program

HERE = Path(__file__).parent
# The compilers and headers are for kernels built at first start; nftables shields the engine's internal port.
PACKAGES = ["ca-certificates", "g++", "gcc", "nftables", "python3", "python3-dev", "python3-venv"]
APT_CONFIG = paths.RUN / "apt.conf"
DROP_INS = {
    "ssh.conf": "/etc/systemd/system/ssh.service.d/sparkwright.conf",
    "system-slice.conf": "/etc/systemd/system/system.slice.d/sparkwright.conf",
    "user-slice.conf": "/etc/systemd/system/user.slice.d/sparkwright.conf",
    "sysctl.conf": "/etc/sysctl.d/90-sparkwright.conf",
}


@deploy("base")
def apply(plan: Plan) -> None:
    locked(name="Take the deploy lock")
    packages(plan.settings, name="System packages", _sudo=True, _env={"APT_CONFIG": str(APT_CONFIG)})
    server.user(
        paths.USER, system=True, home=str(paths.VAR), shell="/usr/sbin/nologin", ensure_home=False,
        name="Service user", _sudo=True,
    )  # fmt: skip
    for folder in (paths.OPT, paths.RELEASES, paths.VAR, paths.KEYS.parent):
        files.directory(str(folder), mode="755", name=f"Folder {folder}", _sudo=True)
    api_key(name="API key", _sudo=True)
    supervisor(name="Supervisor", _sudo=True)

    drop_ins = [
        files.put(str(HERE / name), path, mode="644", name=f"Protect SSH: {name}", _sudo=True)
        for name, path in DROP_INS.items()
    ]
    server.shell(
        ["systemctl daemon-reload", "systemctl try-restart ssh.service systemd-sysctl.service"],  # sessions survive
        name="Protect SSH: apply",
        _if=lambda: any(drop_in.did_change() for drop_in in drop_ins),
        _sudo=True,
    )


@operation()
def locked() -> Iterator[FunctionCommand]:
    """Holding the lock is no change to the host, so only a refusal becomes a command."""
    if state.is_executing:
        try:
            lease.take(state.inventory.get_host(host.name))
        except Failure:
            yield step(lease.take)


@operation()
def packages(settings: Settings) -> Iterator[FunctionCommand | str]:
    if set(PACKAGES) <= host.get_fact(DebPackages).keys():
        return
    # In a file, as a proxy's address may hold a password. Waiting for the lock outlasts unattended upgrades.
    options = ['DPkg::Lock::Timeout "600";', 'APT::Install-Recommends "false";']
    if settings.proxy:
        options += [f'Acquire::{scheme}::Proxy "{settings.proxy.get_secret_value()}";' for scheme in ("http", "https")]
    yield step(lambda host: remote.shell(host, f"umask 077; cat >{APT_CONFIG}", "\n".join(options)))
    yield from apt.packages._inner(PACKAGES, update=True)


@operation()
def api_key() -> Iterator[str]:
    """Made on the host, so that it never crosses to the controller or its logs."""
    keys = host.get_fact(File, str(paths.KEYS))
    if not keys or not keys["size"]:
        yield f"umask 077; {paths.PYTHON} -c 'import secrets; print(\"sk-\" + secrets.token_hex(24))' >{paths.KEYS}"
    if not keys or (keys["user"], keys["group"], keys["mode"]) != ("root", paths.USER, 640):
        yield f"chown root:{paths.USER} {paths.KEYS} && chmod 640 {paths.KEYS}"


@operation()
def supervisor() -> Iterator[FunctionCommand | str]:
    packed, draft = program.build(), f"{paths.PROGRAM}.new"

    def replace(host: Host) -> None:
        script = f"base64 -d >{draft} && chmod 644 {draft} && sync {draft} && mv {draft} {paths.PROGRAM}"
        remote.shell(host, script, b64encode(packed).decode())

    if host.get_fact(Sha256File, str(paths.PROGRAM)) != hashlib.sha256(packed).hexdigest():
        yield step(replace)
        yield f"! systemctl is-active --quiet {paths.SENTINEL_UNIT} || systemctl restart {paths.SENTINEL_UNIT}"
