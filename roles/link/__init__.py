"""The addresses of the ConnectX interfaces, by netplan. The preflight judges the link as this role will leave it."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from pyinfra import host, state
from pyinfra.api import FunctionCommand, Host, deploy

from host.contract import paths
from sparkwright import remote
from sparkwright.deploying import survey
from sparkwright.deploying.deployment import Deployment
from sparkwright.deploying.share import Share
from sparkwright.deploying.steps import operation, step
from sparkwright.errors import ConnectionLost, Failure
from sparkwright.inventory.target import Target
from sparkwright.remote import connections

from ..preflight import link as cable
from ..preflight import netplan
from ..preflight.netplan import FILE, MTU, Link

SECONDS_TO_CONFIRM = 60
SCRIPT, DRAFT = paths.RUN / "link-trial.sh", paths.RUN / "link-trial.sh.yaml"
PING_HEADERS = 28
UNDO = rf"""
if [ -e {FILE} ]; then
    if ss -Htnp state established | grep sshd | grep -qwF "$(grep -oE '([0-9]+\.){{3}}[0-9]+' {FILE})"; then
        echo "{FILE}, since an SSH session uses that link" >&3
    else
        rm {FILE}
        netplan apply || echo "the link's addresses until the next boot, since netplan failed" >&3
    fi
fi
"""


@deploy("link")
def apply(deployment: Deployment) -> None:
    addressed(deployment.settings.link, name="The link's addresses", _sudo=True)
    if deployment.nodes:  # pyinfra ends one operation on all hosts before it begins the next
        proven(deployment, name="Try the link", _sudo=True)


@operation
def addressed(link: Link) -> Iterator[FunctionCommand]:
    if _differs(host, link):
        yield step(partial(_change, link))


@operation
def proven(deployment: Deployment) -> Iterator[FunctionCommand]:
    """It changes nothing, so it takes no command."""
    if state.is_executing:
        target = connections.target_of(host)
        _require_large_packets(host, target)
        nodes, findings = cable.find(host, target)
        if stops := [finding.text for finding in findings if finding.level == "stop"]:
            raise Failure("\n".join([*stops, "The server was not touched."]))
        if nodes != deployment.nodes:
            raise Failure("The cluster now has another link than at the start of this deploy. Deploy again.")
    yield from ()


def _differs(connected: Host, link: Link) -> bool:
    written = survey.of(connected)["link_file"]
    return bool(link or written) and not netplan.is_settled(link, written, netplan.read(connected))


def _change(link: Link, connected: Host) -> None:
    remote.write(connected, SCRIPT, Path(__file__).with_name("trial.sh").read_bytes())
    remote.write(connected, DRAFT, netplan.render(link).encode())
    try:
        remote.shell(connected, f"sh {SCRIPT} begin {FILE} {SECONDS_TO_CONFIRM} {' '.join(map(str, link.values()))}")
        remote.shell(connected, f"sh {SCRIPT} keep {FILE}")
    except ConnectionLost as lost:
        undoing = f"The host undoes that by itself after {SECONDS_TO_CONFIRM} seconds."
        raise Failure(f"The connection was lost as spark_link was set up. {undoing}") from lost


def _require_large_packets(connected: Host, target: Target) -> None:
    """A switch that drops them lets connections open, and then hang."""
    subnets = {address.network for address in target.settings.link.values()}
    for node in (node for node in target.cluster if node.name != target.name):
        for address in (each.ip for each in node.settings.link.values() if each.network in subnets):
            ping = f"ping -q -c 1 -w 10 -M do -s {MTU - PING_HEADERS} {address}"
            complaint = f"{node.name} does not answer a packet of {MTU} bytes at {address}."
            remedy = "Check the cable, and allow jumbo frames on any switch. The server was not touched."
            if not remote.shell(connected, f"{ping} >/dev/null && echo answered || test $? = 1"):
                raise Failure(f"{complaint} {remedy}")


def preview(connected: Host, deployment: Deployment) -> Iterator[str]:
    link = deployment.settings.link
    if _differs(connected, link):
        addresses = ", ".join(f"{name} {address}" for name, address in link.items())
        change = f"Write {FILE} ({addresses}, MTU {MTU})" if link else f"Remove {FILE}"
        yield f"{change}, and run `netplan apply`, which interrupts the network for a moment."


SHARE = Share(phase="Setting up the link", questions={"link_file": f"cat {FILE}"}, preview=preview, undo=UNDO)
