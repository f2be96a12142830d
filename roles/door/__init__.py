"""The door: one HAProxy that owns the address and HTTPS, and at which requests wait. It is no part of a release.

The role `service` applies it. In shell, since a host that is only a router has no supervisor.
"""

import hashlib
import shlex
from base64 import b64encode
from collections.abc import Iterator
from pathlib import Path

from pyinfra import host
from pyinfra.api import Host
from pyinfra.operations import systemd

from host.contract import paths
from sparkwright import remote
from sparkwright.deploying import placed, survey
from sparkwright.deploying.deployment import Deployment
from sparkwright.deploying.share import Share
from sparkwright.deploying.steps import operation, step
from sparkwright.inventory.target import Target
from sparkwright.remote import connections

from ..base import packages
from . import configuration
from .configuration import Part

HERE = Path(__file__).parent
UNIT = {paths.UNITS / paths.DOOR_UNIT: HERE / paths.DOOR_UNIT}
# The two units of earlier kits, with their files.
FORMER_HTTPS = (
    paths.UNITS / "sparkwright-https.service",
    *(paths.HTTPS / name for name in ("settings.json", "haproxy.cfg", "owners.pem")),
)
FORMER_ROUTER = (paths.UNITS / "sparkwright-router.service", paths.KEYS.with_name("router.cfg"))
# A unit that has lost its file goes on running, and is not restarted.
FORGET = "[ ! -e {0} ] || {{ systemctl disable --quiet {0.name}; rm -f {1}; systemctl daemon-reload; }}"


@operation
def present(target: Target) -> Iterator[object]:
    if moves_away_from_routers(host, target):
        return  # the role `router` moves both at once
    yield from converge(target, servers_part(host, target))
    if survey.of(host)["former_https"]:
        yield forget(FORMER_HTTPS)


def converge(target: Target, part: Part) -> Iterator[object]:
    if is_current(host, part):
        return
    yield from packages.for_a_feature(target.settings, packages.DOOR if part.files else [])
    if stale := placed.differing(host, UNIT):
        yield from placed.put(stale)
        yield from systemd.daemon_reload._inner()
    may_start = not _an_engine_has_the_port(host)
    yield step(lambda host: _load(host, part, may_start))


def servers_part(connected: Host, target: Target) -> Part:
    return configuration.of_servers(target, hop=survey.of(connected)["hop_certificate"])


def moves_away_from_routers(connected: Host, target: Target) -> bool:
    held = survey.of(connected)["door_way_in"]
    return bool(target.routers and target.answers and held) and configuration.way_in(target.settings) not in held


def is_current(connected: Host, part: Part) -> bool:
    found = survey.of(connected)
    held = {Path(path): digest for digest, path in map(str.split, found["door"].splitlines())}
    if not part.files:
        return held.keys().isdisjoint(part.own)
    runs = all(paths.DOOR_UNIT in found[condition].split() for condition in ("active", "enabled"))
    is_whole = all(held.get(path) == hashlib.sha256(text.encode()).hexdigest() for path, text in part.files.items())
    return runs and is_whole and not placed.differing(connected, UNIT)


def forget(former: tuple[Path, ...]) -> str:
    return FORGET.format(former[0], shlex.join(map(str, former)))


def _an_engine_has_the_port(connected: Host) -> bool:
    """One from before the door does. The next start of an engine starts the door too."""
    status = survey.holdings(connected).status
    return bool(status and status.engine == "active" and status.node != "worker" and status.url == status.engine_url)


def _load(connected: Host, part: Part, may_start: bool) -> None:
    """The files hold keys, so they travel on standard input."""
    values = {
        "run": paths.RUN,
        "door": paths.DOOR,
        "unit": paths.DOOR_UNIT,
        "gone": "" if part.files else " ".join(map(str, part.own)),
        "ports": " ".join(map(str, part.ports)),
        "may_start": "yes" if may_start else "",
    }
    script = " ".join(f"{name}={shlex.quote(str(value))}" for name, value in values.items())
    lines = [f"{_mode(path)} {path} {b64encode(text.encode()).decode()}\n" for path, text in part.files.items()]
    remote.shell(connected, f"{script}\n{(HERE / 'load.sh').read_text('utf-8')}", "".join(lines))


def _mode(path: Path) -> str:
    """HAProxy reads this one file after it has given up root."""
    return "640" if path == configuration.ROUTERS_KNOWN_KEYS else "600"


def preview(connected: Host, _: Deployment) -> Iterator[str]:
    target, found = connections.target_of(connected), survey.of(connected)
    if not target.answers or is_current(connected, servers_part(connected, target)):
        return
    door = configuration.settings_of(target)
    where = f"{door.https.url}, and {door.url} on the host alone" if door.https else f"{door.bind}, port {door.port}"
    if bool(door.https) != bool(found["server_speaks_https"]):
        yield f"Turn {'on' if door.https else 'off'} HTTPS."
    if found["door_way_in"]:
        yield f"Load the door, at {where}. Running replies go on."
    else:
        yield f"Set up the door, at {where}."


SHARE = Share(
    questions={
        "door": f"sha256sum {paths.DOOR}/*",
        "door_way_in": f"grep -F '{configuration.WAY_IN}' {configuration.SERVERS}",
        "server_speaks_https": f"grep -lF ' ssl crt ' {configuration.SERVERS} {FORMER_HTTPS[2]}",
        "former_https": f"ls {FORMER_HTTPS[0]}",
    },
    placed=UNIT,
    preview=preview,
    made=(paths.DOOR, *FORMER_HTTPS, *FORMER_ROUTER),
)
