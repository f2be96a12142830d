"""The door and the units. Those hold no setting, and the supervisor alone starts and enables the server's."""

import shlex
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from pyinfra import host
from pyinfra.api import Host, deploy
from pyinfra.operations import systemd

from host.contract import paths
from host.contract.servers import MAIN, Server
from sparkwright import remote
from sparkwright.deploying import placed, survey
from sparkwright.deploying.deployment import Deployment
from sparkwright.deploying.share import Share
from sparkwright.deploying.steps import operation, step
from sparkwright.remote import connections

from .. import door

UNITS = {paths.UNITS / source.name: source for source in sorted(Path(__file__).parent.glob("sparkwright-*[!~]"))}
# A further server's units are instances of the main one's files.
UNITS |= {
    paths.UNITS / unit.replace(".", "@."): UNITS[paths.UNITS / unit]
    for unit in (MAIN.unit, MAIN.activate_unit, MAIN.verify_unit)
}
NEEDRESTART = Path("/etc/needrestart/conf.d/sparkwright.conf")
FILES = UNITS | {NEEDRESTART: Path(__file__).with_name("needrestart.conf")}


@deploy("service")
def apply(deployment: Deployment) -> None:
    units(name="Units", _sudo=True)
    door.present(connections.target_of(host), name="The door", _sudo=True)
    running(deployment.settings.verify_timer, name="Sentinel and timer", _sudo=True)


@operation
def units() -> Iterator[object]:
    stale, overrides = placed.differing(host, FILES), survey.of(host)["overrides"].splitlines()
    for server in connections.target_of(host).servers:
        if changes_the_engines_unit(host, server):
            yield step(partial(_distrust, server))
    yield from placed.put(stale)
    for path in overrides:
        yield f"mv {shlex.quote(path)} {shlex.quote(path)}.disabled"
    if stale or overrides:
        yield from systemd.daemon_reload._inner()


@operation
def running(timer: bool) -> Iterator[object]:
    if not _is(host, "active", paths.SENTINEL_UNIT):
        yield from systemd.service._inner(paths.SENTINEL_UNIT)
    if _is(host, "enabled", paths.VERIFY_TIMER) != timer:
        yield from systemd.service._inner(paths.VERIFY_TIMER, running=timer, enabled=timer)


def changes_the_engines_unit(connected: Host, server: Server) -> bool:
    file = server.unit.replace(f"@{server.name}.", "@.")
    overridden = {Path(path).parent.stem for path in survey.of(connected)["overrides"].splitlines()}
    return paths.UNITS / file in placed.differing(connected, UNITS) or bool({file, server.unit} & overridden)


def _distrust(server: Server, connected: Host) -> None:
    remote.supervisor(connected, server=server).distrust(why="its unit was changed, and it awaits a restart")


def _is(connected: Host, condition: str, unit: str) -> bool:
    return unit in survey.of(connected)[condition].split()


def preview(connected: Host, deployment: Deployment) -> Iterator[str]:
    if _is(connected, "enabled", paths.VERIFY_TIMER) != deployment.settings.verify_timer:
        yield f"Turn the daily verification {'on' if deployment.settings.verify_timer else 'off'}."
    yield from placed.preview(connected, FILES)
    for path in survey.of(connected)["overrides"].splitlines():
        yield f"Set aside {path}, which was added by hand."


SHARE = Share(
    phase="Setting up the services",
    questions={
        # What `systemctl edit` leaves: the server would run in a way that no release describes.
        "overrides": f"ls -d {paths.UNITS}/sparkwright-vllm*.service.d/*.conf",
        "active": "systemctl list-units --plain --no-legend --state=active 'sparkwright-*' | cut -d' ' -f1",
        "enabled": f"basename -a {paths.UNITS}/*.wants/sparkwright-*",
    },
    placed=FILES,
    preview=preview,
    made=(paths.UPDATE, Path(f"/var/lib/systemd/timers/stamp-{paths.VERIFY_TIMER}")),
    undo=f"rm -rf {MAIN.guard_notes}*\n"
    "nft delete table inet sparkwright 2>/dev/null || true\n"
    f"[ -e /usr/sbin/needrestart ] || rmdir {NEEDRESTART.parent} {NEEDRESTART.parent.parent} 2>/dev/null || true",
)
