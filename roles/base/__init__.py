"""System packages, the service user, the key, the supervisor, and SSH's protection under memory pressure."""

from base64 import b64encode
from collections.abc import Iterator
from pathlib import Path

from pyinfra import host, state
from pyinfra.api import FunctionCommand, Host, deploy

from host.supervisor import paths
from roles import placed, program, survey
from roles.plan import Plan
from roles.steps import operation, step
from sparkwright import lease, remote, standing
from sparkwright.errors import Failure as Failure

from . import packages

HERE = Path(__file__).parent
DROP_INS = {
    "/etc/systemd/system/ssh.service.d/sparkwright.conf": HERE / "ssh.conf",
    "/etc/systemd/system/system.slice.d/sparkwright.conf": HERE / "system-slice.conf",
    "/etc/systemd/system/user.slice.d/sparkwright.conf": HERE / "user-slice.conf",
    "/etc/sysctl.d/90-sparkwright.conf": HERE / "sysctl.conf",
}
PROFILE = "/etc/apparmor.d/sparkwright-bwrap"


@deploy("base")
def lock() -> None:
    locked(name="Take the deploy lock")


@deploy("base")
def apply(plan: Plan) -> None:
    packages.present(plan.settings, packages.ESSENTIAL, plan.packages_are_bundled, name="System packages", _sudo=True)
    service_user(name="Service user and folders", _sudo=True)
    api_key(name="API key", _sudo=True)
    supervisor(name="Supervisor", _sudo=True)
    ssh_protected(name="Protect SSH", _sudo=True)


@deploy("base")
def toolchains(plan: Plan) -> None:
    packages.present(
        plan.settings, packages.TOOLCHAINS, plan.packages_are_bundled, name="Compilers, Go and its sandbox", _sudo=True
    )
    sandbox_allowed(name="Allow the sandbox", _sudo=True)


@operation
def locked() -> Iterator[FunctionCommand]:
    """Holding the lock is no change to the host, so it takes no command."""
    if state.is_executing:
        standing.of(host.name).if_interrupted = standing.PREPARING
        lease.take(state.inventory.get_host(host.name))
    yield from ()


@operation
def service_user() -> Iterator[str]:
    found = survey.of(host)
    if not found.has_user:
        yield f"useradd --system --user-group --home-dir {paths.VAR} --shell /usr/sbin/nologin {paths.USER}"
    for folder in map(str, survey.FOLDERS):
        if folder not in found.files or found.files[folder].mode != "755":
            yield f"install -d -m 755 {folder}"


@operation
def ssh_protected() -> Iterator[object]:
    if stale := placed.differing(host, DROP_INS):
        yield f"test -e {paths.SWAPPINESS_BEFORE} || cat /proc/sys/vm/swappiness >{paths.SWAPPINESS_BEFORE}"
        yield from placed.put(DROP_INS, stale)
        yield "systemctl daemon-reload && systemctl try-restart ssh.service systemd-sysctl.service"  # sessions survive


@operation
def sandbox_allowed() -> Iterator[object]:
    """For a copy of bubblewrap that only the service user may run, so the restriction holds for everyone else."""
    copy = paths.BIN / "bwrap"
    if survey.of(host).sandbox_is_outdated:
        yield from placed.put({PROFILE: HERE / "bwrap.apparmor"}, [PROFILE])
        yield f"install -D -m 750 -g {paths.USER} /usr/bin/bwrap {copy}"
        yield f"apparmor_parser --replace {PROFILE} || true"  # go_build then skips, and says why


@operation
def api_key() -> Iterator[str]:
    """Made on the host, so that it never crosses to the controller or its logs."""
    keys = survey.of(host).files.get(str(paths.KEYS))
    if not keys or keys.size == "0":
        yield f"umask 077; {paths.PYTHON} -c 'import secrets; print(\"sk-\" + secrets.token_hex(24))' >{paths.KEYS}"
    if not keys or (keys.owner, keys.mode) != (f"root:{paths.USER}", "640"):
        yield f"chown root:{paths.USER} {paths.KEYS} && chmod 640 {paths.KEYS}"


@operation
def supervisor() -> Iterator[FunctionCommand | str]:
    packed, draft = program.build(), f"{paths.PROGRAM}.new"

    def replace(host: Host) -> None:
        script = f"base64 -d >{draft} && chmod 644 {draft} && sync {draft} && mv {draft} {paths.PROGRAM}"
        remote.shell(host, script, b64encode(packed).decode())

    if not survey.of(host).has_supervisor:
        yield step(replace)
        for unit in (paths.SENTINEL_UNIT, paths.CLUSTER_UNIT):
            yield f"! systemctl is-active --quiet {unit} || systemctl restart {unit}"
