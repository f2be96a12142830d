"""One address in front of the fleet, on HAProxy. Each server's own guard judges the keys."""

from collections.abc import Iterator

from pyinfra import host, state
from pyinfra.api import FunctionCommand, Host, deploy
from pyinfra.operations import systemd

from host.contract import paths
from host.contract.manifest import id_of
from sparkwright import remote
from sparkwright.deploying import lease, placed, survey
from sparkwright.deploying.share import Share
from sparkwright.deploying.steps import operation, refuse, step
from sparkwright.errors import Failure
from sparkwright.inventory.target import Target
from sparkwright.remote import connections

from .. import base, https, vaults
from ..base import packages
from . import backups, haproxy, proof, tls

__all__ = ["SHARE", "apply", "backups", "preview"]

PACKAGES = ["curl", "haproxy"]
NEW_KEY = f"""
install -d -m 755 {paths.ROUTER_KEYS.parent}; umask 077
echo "sk-$(od -An -N24 -tx1 /dev/urandom | tr -d ' \\n')" >{paths.ROUTER_KEYS}
"""
FILES = (paths.ROUTER_KEYS, paths.ROUTER_CONFIG, paths.ROUTER_TLS)
RETIRE = f"systemctl disable --now --quiet {paths.ROUTER_UNIT}; rm -rf {' '.join(map(str, FILES))}"
SHARE = Share(
    phase="Setting up the router",
    questions={"router_keys": f"ls {paths.ROUTER_KEYS}", "router_tls": tls.QUESTION},
    placed=haproxy.UNIT,
    made=FILES,
)


@deploy("router")
def apply(target: Target) -> None:
    """Every host takes each step, most of them idly, so that pyinfra keeps the steps in this order."""
    if state.inventory.get_host(host.name) in state.failed_hosts:
        return
    if not target.routers:
        retired(target, name="Remove what is left of former routers", _sudo=True)
        return
    if not target.serves:
        try:
            connections.prepare(host)
        except Failure as failure:
            refuse(failure)
            return
    routes = bool(target.backends)
    base.leased(name="Take the deploy lease again")
    retired(target, name="Remove what is left of a former router", _sudo=True)
    installed(target, name="HAProxy", _sudo=True)
    keyed(routes, name="The router's key", _sudo=True)
    trusted(target, name="Have the servers accept that key", _sudo=True)
    running(target, name="Configuration and unit", _sudo=True)
    moved(target, name="Close the way in that the routers have left", _sudo=True)
    answering(target, name="Prove that it routes", _sudo=True)


@operation
def retired(target: Target) -> Iterator[object]:
    if _is_a_former_router(host, target):
        yield RETIRE
    if _trusts_former_routers(host, target):
        yield step(lambda host: remote.supervisor(host).trust_routers(keys=[], only_these=True))


def _is_a_former_router(connected: Host, target: Target) -> bool:
    return not target.backends and bool(survey.of(connected)["router_keys"])


def _trusts_former_routers(connected: Host, target: Target) -> bool:
    """While there are routers, `trusted` takes the others' keys away."""
    return not target.routers and bool(survey.holdings(connected).router_key_ids)


@operation
def installed(target: Target) -> Iterator[object]:
    if target.backends and packages.missing(host, PACKAGES):
        yield from packages.for_a_feature(target.settings, PACKAGES)
        yield f"rm -rf {paths.BUNDLE}"


@operation
def moved(target: Target) -> Iterator[object]:
    """A router that is down, or outside --limit, still uses the old way."""
    if all(state.inventory.get_host(name) in state.active_hosts for name in target.routers):
        yield from https.closing_the_old_way(target)


@operation
def keyed(routes: bool) -> Iterator[str]:
    if routes and not survey.of(host)["router_keys"]:
        yield NEW_KEY


@operation
def trusted(target: Target) -> Iterator[FunctionCommand]:
    """A router that is down, or outside --limit, keeps the keys that it had."""
    if not target.answers:
        return
    routers = [router for router in map(state.inventory.get_host, target.routers) if router in state.active_hosts]
    everyone = len(routers) == len(target.routers)

    def keys() -> list[str]:
        return [key for router in routers for key in haproxy.keys(router)]

    try:
        wanted = set(map(id_of, keys()))
        known = set(survey.holdings(host).router_key_ids)
        settled = wanted == known if everyone else wanted <= known
    except Failure:  # the router's own step reports it
        settled = state.is_executing
    if not settled:
        yield step(lambda host: remote.supervisor(host).trust_routers(keys=keys(), only_these=everyone))


@operation
def running(target: Target) -> Iterator[object]:
    if not target.backends:
        return
    vaults.refuse_losses(target, tls.losses(target, survey.of(host)["router_tls"]))
    if stale := placed.differing(host, haproxy.UNIT):
        yield from placed.put(stale)
        yield from systemd.daemon_reload._inner()
    if not haproxy.is_current(host, target):
        yield step(lambda host: haproxy.load(host, target))


@operation
def answering(target: Target) -> Iterator[FunctionCommand]:
    """Asking is no change, so it takes no command."""
    if target.backends and state.is_executing:
        proof.require(host, target)
    if state.is_executing:
        lease.give_back(host)
    yield from ()


def preview(connected: Host, target: Target) -> list[str]:
    if not target.backends:
        former = ["Remove the router from this host."] if _is_a_former_router(connected, target) else []
        return former + (["Revoke the keys of former routers."] if _trusts_former_routers(connected, target) else [])
    if missing := packages.missing(connected, PACKAGES):
        return [f"Install the router: {', '.join(missing)}."]
    if haproxy.is_current(connected, target) and not placed.differing(connected, haproxy.UNIT):
        return []
    return [f"Load the router, for {', '.join(target.backends)}. Running requests go on."]
