"""A limit on the GPU's clock, which trades a little speed for less heat and power."""

from collections.abc import Iterator
from pathlib import Path

from pyinfra import host
from pyinfra.api import Host, deploy

from host.contract import paths
from sparkwright import remote
from sparkwright.deploying import survey
from sparkwright.deploying.deployment import Deployment
from sparkwright.deploying.share import Share
from sparkwright.deploying.steps import operation

from ..service.optional import OptionalUnit

NAME = "sparkwright-clock.service"
SOURCE = Path(__file__).with_name(NAME)
TURN_OFF = f"systemctl disable --now --quiet {NAME}; rm -f {paths.CLOCK_LIMIT}"
TURN_ON = f"""
systemctl enable --quiet {NAME} && systemctl restart {NAME} 2>/dev/null && exit
journalctl --sync
echo "nvidia-smi did not take spark_gpu_clock_limit, so the clock has no limit. Correct that setting, or remove it." >&2
journalctl --identifier sparkwright-clock --lines 2 --output cat >&2
{TURN_OFF}; exit 1
"""


@deploy("clock")
def apply(deployment: Deployment) -> None:
    limited(deployment, name="The GPU's clock", _sudo=True)


@operation
def limited(deployment: Deployment) -> Iterator[object]:
    wanted = _wanted(deployment)
    yield from _unit(wanted).converge(host, wanted, _held(host), lambda host: _set(host, wanted))


def _set(connected: Host, megahertz: str | None) -> None:
    if megahertz:
        remote.write(connected, paths.CLOCK_LIMIT, megahertz.encode(), 0o644)
    remote.shell(connected, TURN_ON if megahertz else TURN_OFF)


def _unit(megahertz: str | None) -> OptionalUnit:
    return OptionalUnit("the limit on the GPU's clock" + (f", at {megahertz} MHz" if megahertz else ""), SOURCE)


def _wanted(deployment: Deployment) -> str | None:
    return str(limit) if (limit := deployment.settings.gpu_clock_limit) else None


def _held(connected: Host) -> str | None:
    return survey.of(connected)["clock_limit"] or None


def preview(connected: Host, deployment: Deployment) -> Iterator[str]:
    wanted = _wanted(deployment)
    yield from _unit(wanted).preview(connected, wanted, _held(connected))


# `uninstall` stops the unit, and that takes the limit off.
SHARE = Share(
    phase="Setting the GPU's clock",
    questions={"clock_limit": f"cat {paths.CLOCK_LIMIT}"},
    placed=_unit(None).files,
    preview=preview,
    made=(paths.CLOCK_LIMIT,),
)
