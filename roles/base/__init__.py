"""System packages, the service user, the key, the supervisor, and SSH's protection under memory pressure."""

import hashlib
from base64 import b64encode
from collections.abc import Iterator
from pathlib import Path

from pyinfra import host, state
from pyinfra.api import FunctionCommand, Host, deploy, operation
from pyinfra.facts.files import Directory, File, Sha256File
from pyinfra.facts.server import Command

from host.supervisor import paths
from roles import placed
from roles.plan import Plan
from roles.steps import step
from sparkwright import lease, remote, standing
from sparkwright.errors import Failure

from . import packages, program

HERE = Path(__file__).parent
DROP_INS = {
    "/etc/systemd/system/ssh.service.d/sparkwright.conf": HERE / "ssh.conf",
    "/etc/systemd/system/system.slice.d/sparkwright.conf": HERE / "system-slice.conf",
    "/etc/systemd/system/user.slice.d/sparkwright.conf": HERE / "user-slice.conf",
    "/etc/sysctl.d/90-sparkwright.conf": HERE / "sysctl.conf",
}
PROFILE = "/etc/apparmor.d/sparkwright-bwrap"
RESTRICTED = "grep -qs 1 /proc/sys/kernel/apparmor_restrict_unprivileged_userns"


@deploy("base")
def lock() -> None:
    locked(name="Take the deploy lock")


@deploy("base")
def apply(plan: Plan) -> None:
    packages.present(plan, packages.ESSENTIAL, name="System packages", _sudo=True)
    service_user(name="Service user and folders", _sudo=True)
    api_key(name="API key", _sudo=True)
    supervisor(name="Supervisor", _sudo=True)
    ssh_protected(name="Protect SSH", _sudo=True)


@deploy("base")
def toolchains(plan: Plan) -> None:
    packages.present(plan, packages.TOOLCHAINS, name="Compilers, Go and its sandbox", _sudo=True)
    sandbox_allowed(name="Allow the sandbox", _sudo=True)


@operation()
def locked() -> Iterator[FunctionCommand]:
    """Holding the lock is no change to the host, so only a refusal becomes a command."""
    if state.is_executing:
        standing.of(host.name).if_interrupted = standing.PREPARING
        try:
            lease.take(state.inventory.get_host(host.name))
        except Failure:
            yield step(lease.take)


@operation()
def service_user() -> Iterator[str]:
    if not host.get_fact(Command, f"getent passwd {paths.USER} || true"):
        yield f"useradd --system --user-group --home-dir {paths.VAR} --shell /usr/sbin/nologin {paths.USER}"
    folders = (paths.OPT, paths.RELEASES, paths.VAR, paths.KEYS.parent)
    for folder in folders:
        if (host.get_fact(Directory, str(folder)) or {}).get("mode") != 755:
            yield f"install -d -m 755 {folder}"


@operation()
def ssh_protected() -> Iterator[object]:
    if stale := placed.differing(host, DROP_INS):
        yield f"test -e {paths.SWAPPINESS_BEFORE} || cat /proc/sys/vm/swappiness >{paths.SWAPPINESS_BEFORE}"
        yield from placed.put(DROP_INS, stale)
        yield "systemctl daemon-reload && systemctl try-restart ssh.service systemd-sysctl.service"  # sessions survive


@operation()
def sandbox_allowed() -> Iterator[object]:
    """For a copy of bubblewrap that only the service user may run, so the restriction holds for everyone else."""
    copy = paths.BIN / "bwrap"
    if host.get_fact(Command, f"! {RESTRICTED} || cmp -s /usr/bin/bwrap {copy} || echo outdated"):
        yield from placed.put({PROFILE: HERE / "bwrap.apparmor"}, [PROFILE])
        yield f"install -D -m 750 -g {paths.USER} /usr/bin/bwrap {copy}"
        yield f"apparmor_parser --replace {PROFILE} || true"  # go_build then skips, and says why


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

    if not has_supervisor(host):
        yield step(replace)
        yield f"! systemctl is-active --quiet {paths.SENTINEL_UNIT} || systemctl restart {paths.SENTINEL_UNIT}"


def has_supervisor(connected: Host) -> bool:
    found = connected.get_fact(Sha256File, str(paths.PROGRAM), _sudo=True)
    return bool(found == hashlib.sha256(program.build()).hexdigest())
