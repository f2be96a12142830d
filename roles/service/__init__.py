"""The systemd units. They hold no setting, and the supervisor alone starts and enables the server's."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from pyinfra import host
from pyinfra.api import Host, deploy, operation
from pyinfra.facts.server import Command

from host.supervisor import paths
from roles import placed
from roles.plan import Plan
from roles.steps import step
from sparkwright import remote

SYSTEM = "/etc/systemd/system"
NAMES = (paths.ENGINE_UNIT, paths.ACTIVATE_UNIT, paths.SENTINEL_UNIT, paths.VERIFY_UNIT, paths.VERIFY_TIMER)
UNITS = {f"{SYSTEM}/{name}": Path(__file__).with_name(name) for name in NAMES}


@deploy("service")
def apply(plan: Plan) -> None:
    units(name="Units", _sudo=True)
    running(plan.settings.verify_timer, name="Memory guard, watchdog and timer", _sudo=True)


@operation()
def units() -> Iterator[object]:
    stale, extra = placed.differing(host, UNITS), overrides(host)
    if extra or f"{SYSTEM}/{paths.ENGINE_UNIT}" in stale:
        yield step(
            lambda host: remote.supervisor(host, "distrust", why="its unit was changed, and it awaits a restart")
        )
    yield from placed.put(UNITS, stale)
    for path in extra:
        yield f"mv {shlex.quote(path)} {shlex.quote(path)}.disabled"
    if stale or extra:
        yield "systemctl daemon-reload"


@operation()
def running(timer: bool) -> Iterator[str]:
    if _state(host, "is-active", paths.SENTINEL_UNIT) != "active":
        yield f"systemctl start {paths.SENTINEL_UNIT}"
    if timer_is_on(host) != timer:
        yield f"systemctl {'enable' if timer else 'disable'} --now {paths.VERIFY_TIMER}"


def overrides(connected: Host) -> list[str]:
    """What `systemctl edit` leaves. The server would run in a way that no release describes."""
    listing = f"ls -d {SYSTEM}/{paths.ENGINE_UNIT}.d/*.conf 2>/dev/null || true"
    return str(connected.get_fact(Command, listing, _sudo=True) or "").splitlines()


def timer_is_on(connected: Host) -> bool:
    return _state(connected, "is-enabled", paths.VERIFY_TIMER) == "enabled"


def _state(connected: Host, question: str, unit: str) -> str:
    return str(connected.get_fact(Command, f"systemctl {question} {unit} 2>/dev/null || true", _sudo=True))
