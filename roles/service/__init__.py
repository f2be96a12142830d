"""The systemd units. They hold no setting, and the supervisor alone starts and enables the server's."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from pyinfra import host
from pyinfra.api import deploy

from host.supervisor import paths
from roles import placed, survey
from roles.plan import Plan
from roles.steps import operation, step
from sparkwright import remote

NAMES = (
    paths.ENGINE_UNIT,
    paths.ACTIVATE_UNIT,
    paths.SENTINEL_UNIT,
    paths.VERIFY_UNIT,
    paths.VERIFY_TIMER,
    paths.CLUSTER_UNIT,
)
UNITS = {f"{survey.SYSTEM}/{name}": Path(__file__).with_name(name) for name in NAMES}


@deploy("service")
def apply(plan: Plan) -> None:
    units(name="Units", _sudo=True)
    running(plan.settings.verify_timer, name="Memory guard, watchdog and timer", _sudo=True)
    if plan.nodes:
        paired(plan, name="Pair the cluster's nodes", _sudo=True)


@operation
def units() -> Iterator[object]:
    stale, extra = placed.differing(host, UNITS), survey.of(host).overrides
    if extra or f"{survey.SYSTEM}/{paths.ENGINE_UNIT}" in stale:
        yield step(
            lambda host: remote.supervisor(host, "distrust", why="its unit was changed, and it awaits a restart")
        )
    yield from placed.put(UNITS, stale)
    for path in extra:
        yield f"mv {shlex.quote(path)} {shlex.quote(path)}.disabled"
    if stale or extra:
        yield "systemctl daemon-reload"


@operation
def running(timer: bool) -> Iterator[str]:
    found = survey.of(host)
    if paths.SENTINEL_UNIT not in found.active:
        yield f"systemctl start {paths.SENTINEL_UNIT}"
    if (paths.VERIFY_TIMER in found.enabled) != timer:
        yield f"systemctl {'enable' if timer else 'disable'} --now {paths.VERIFY_TIMER}"


@operation
def paired(plan: Plan) -> Iterator[object]:
    ours, theirs = plan.nodes[::-1] if plan.head else plan.nodes
    link = {"address": ours.address, "peer": theirs.address, "head": plan.head is None}
    found = survey.of(host)
    if found.supervisor.get("link") != link or paths.CLUSTER_UNIT not in set(found.active) & set(found.enabled):
        yield step(lambda host: remote.supervisor(host, "pair", **link))
        yield f"systemctl enable {paths.CLUSTER_UNIT} && systemctl restart {paths.CLUSTER_UNIT}"
