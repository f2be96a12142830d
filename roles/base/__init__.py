"""System packages, the service user, the key, the supervisor, and SSH's protection under memory pressure."""

from collections.abc import Iterator
from pathlib import Path

from pyinfra import host, state
from pyinfra.api import FunctionCommand, Host, deploy
from pyinfra.operations import files, systemd

from host.contract import GENERATION, paths
from host.contract.servers import MAIN
from sparkwright.deploying import lease, placed, standing, survey
from sparkwright.deploying.deployment import Deployment
from sparkwright.deploying.share import Share
from sparkwright.deploying.steps import operation, step
from sparkwright.remote import program

from . import packages

HERE = Path(__file__).parent
FOLDERS = (paths.OPT, MAIN.releases, paths.VAR, paths.KEYS.parent)
KEY_FILES = (paths.KEYS, paths.OWNER_KEY, paths.CHECKS_KEY)
DROP_INS = {
    paths.UNITS / "ssh.service.d/sparkwright.conf": HERE / "ssh.conf",
    paths.UNITS / "system.slice.d/sparkwright.conf": HERE / "system-slice.conf",
    paths.UNITS / "user.slice.d/sparkwright.conf": HERE / "user-slice.conf",
    Path("/etc/sysctl.d/90-sparkwright.conf"): HERE / "sysctl.conf",
}
PROFILE = Path("/etc/apparmor.d/sparkwright-bwrap")
RESTRICTED = "grep -qs 1 /proc/sys/kernel/apparmor_restrict_unprivileged_userns"


@deploy("base")
def take_lease() -> None:
    leased(name="Take the deploy lease")


@deploy("base")
def apply(deployment: Deployment) -> None:
    bundled = deployment.packages_are_bundled
    packages.present(deployment.settings, packages.ESSENTIAL, bundled, name="System packages", _sudo=True)
    service_user(name="Service user and folders", _sudo=True)
    api_key(name="API key", _sudo=True)
    supervisor(name="Supervisor", _sudo=True)
    ssh_protected(name="Protect SSH", _sudo=True)


@deploy("base")
def toolchains(deployment: Deployment) -> None:
    bundled = deployment.packages_are_bundled
    packages.present(deployment.settings, packages.TOOLCHAINS, bundled, name="Compilers, Go, its sandbox", _sudo=True)
    packages.door(deployment.settings, name="HAProxy", _sudo=True)
    sandbox_allowed(name="Allow the sandbox", _sudo=True)


@operation
def leased() -> Iterator[FunctionCommand]:
    """Holding the lease is no change to the host, so it takes no command."""
    if state.is_executing:
        standing.of(host.name).if_interrupted = standing.PREPARING
        lease.take(state.inventory.get_host(host.name))
    yield from ()


@operation
def service_user() -> Iterator[object]:
    found = survey.of(host)
    if not found["user"]:  # not server.user, whose fact prints every password's hash under -vvv
        yield f"useradd --system --user-group --home-dir {paths.VAR} --shell /usr/sbin/nologin {paths.USER}"
    for folder in FOLDERS:
        if f"{folder} 755" not in found["folders"].splitlines():
            yield from files.directory._inner(str(folder), mode="755", _no_fail_on_link=True)


@operation
def ssh_protected() -> Iterator[object]:
    if stale := placed.differing(host, DROP_INS):
        yield f"test -e {paths.SWAPPINESS_BEFORE} || cat /proc/sys/vm/swappiness >{paths.SWAPPINESS_BEFORE}"
        yield from placed.put(stale)
        yield from systemd.daemon_reload._inner()
        yield "systemctl try-restart ssh.service systemd-sysctl.service"  # sessions survive


@operation
def sandbox_allowed() -> Iterator[object]:
    """For a copy of bubblewrap that only the service user may run, so the restriction holds for everyone else."""
    if survey.of(host)["sandbox_is_outdated"]:
        yield from placed.put({PROFILE: HERE / "bwrap.apparmor"})
        yield f"install -D -m 750 -g {paths.USER} /usr/bin/bwrap {paths.BIN}/bwrap"
        yield f"apparmor_parser --replace {PROFILE} || true"  # go_build then skips, and says why


@operation
def api_key() -> Iterator[str]:
    """Made on the host, so that they never cross to the controller or its logs."""
    for path in _lacking_a_key(host):
        yield f"umask 077; {paths.PYTHON} -c 'import secrets; print(\"sk-\" + secrets.token_hex(24))' >{path}"
    for path in _misowned(host):
        yield f"chown root:{paths.USER} {path} && chmod 640 {path}"


def _lacking_a_key(connected: Host) -> list[Path]:
    return [path for path, found in _key_files(connected).items() if found.partition(" ")[0] in ("", "0")]


def _misowned(connected: Host) -> list[Path]:
    return [path for path, found in _key_files(connected).items() if not found.endswith(f" root:{paths.USER} 640")]


def _key_files(connected: Host) -> dict[Path, str]:
    """The size, owner and mode of each."""
    found = dict(line.split(" ", 1) for line in survey.of(connected)["key_files"].splitlines())
    return {path: found.get(str(path), "") for path in KEY_FILES}


@operation
def supervisor() -> Iterator[object]:
    if not survey.has_our_supervisor(host):
        folder = paths.GENERATION.parent
        yield f"rm -rf {folder} && install -d -m 755 {folder} && echo {GENERATION} >{paths.GENERATION}"
        yield step(lambda host: program.upload(host, paths.PROGRAM))
        for unit in (paths.SENTINEL_UNIT, paths.CLUSTER_UNIT, paths.ALERTS_UNIT, paths.METRICS_UNIT):
            yield f"! systemctl is-active --quiet {unit} || systemctl restart {unit}"


def preview(connected: Host, _: Deployment) -> Iterator[str]:
    yield from packages.preview(connected, packages.ALL)
    if lacking := _lacking_a_key(connected):
        yield f"Make an API key in {', '.join(map(str, lacking))}."
    yield from (f"Restore the owner and mode of {path}." for path in _misowned(connected) if path not in lacking)
    yield from placed.preview(connected, DROP_INS)
    if survey.holdings(connected).status and not survey.has_our_supervisor(connected):
        yield "Update the supervisor."


SHARE = Share(
    phase="Preparing the system",
    questions={
        "packages": packages.INSTALLED,
        "user": f"getent passwd {paths.USER}",
        "folders": f"stat -L -c '%n %a' {' '.join(map(str, FOLDERS))}",
        "key_files": f"stat -L -c '%n %s %U:%G %a' {' '.join(map(str, KEY_FILES))}",
        "system": '. /etc/os-release; echo "$(uname -m) $ID-$VERSION_ID"',
        "sandbox_is_outdated": f"! {RESTRICTED} || cmp -s /usr/bin/bwrap {paths.BIN}/bwrap || echo yes",
    },
    placed=DROP_INS,
    preview=preview,
    made=(paths.PROGRAM, paths.GENERATION.parent, paths.BIN, *KEY_FILES, MAIN.state, MAIN.state_copy),
    undo=f"user={paths.USER} profile={PROFILE} swappiness={paths.SWAPPINESS_BEFORE} added={paths.PACKAGES_ADDED}\n"
    + (HERE / "undo.sh").read_text("utf-8"),
)
