"""One address in front of the fleet, at the router's door. Each server's own guard judges the keys."""

from collections.abc import Iterator

from pyinfra import host, state
from pyinfra.api import FunctionCommand, Host, deploy

from host.contract import paths
from host.contract.manifest import id_of
from sparkwright import remote
from sparkwright.deploying import lease, run, survey
from sparkwright.deploying.share import Share
from sparkwright.deploying.steps import operation, refuse, step
from sparkwright.errors import Failure
from sparkwright.inventory.target import Target
from sparkwright.remote import connections

from .. import base, door, vaults, verify
from ..base import packages
from ..door import configuration
from . import backups, haproxy, proof, tls

__all__ = ["SHARE", "apply", "backups", "preview"]

PACKAGES = ["curl", *packages.DOOR]
NEW_KEY = f"""
install -d -m 755 {paths.ROUTER_KEYS.parent}; umask 077
echo "sk-$(od -An -N24 -tx1 /dev/urandom | tr -d ' \\n')" >{paths.ROUTER_KEYS}
"""
FILES = (paths.ROUTER_KEYS, paths.ROUTER_TLS)
# On this signal, HAProxy stops listening, and exits when its running replies have ended.
END_FORMER_UNIT = f"""
pid=$(systemctl show --property=MainPID --value {door.FORMER_ROUTER[0].name})
{door.forget(door.FORMER_ROUTER)}
[ "$pid" = 0 ] || kill -USR1 "$pid"
"""
SHARE = Share(
    phase="Setting up the router",
    questions={"router_keys": f"ls {paths.ROUTER_KEYS}", "former_router": f"ls {door.FORMER_ROUTER[0]}"}
    | tls.QUESTIONS,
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
    moved(target, name="Move the servers to their new addresses", _sudo=True)
    running(target, name="The router's door", _sudo=True)
    answering(target, name="Prove that it routes", _sudo=True)


@operation
def retired(target: Target) -> Iterator[object]:
    if _is_a_former_router(host, target):
        yield from door.converge(target, configuration.NO_ROUTER)
        yield END_FORMER_UNIT
        yield f"rm -rf {' '.join(map(str, FILES))}"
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
    """Only now, so that the routers hold requests for a moment, and not for the whole of a rolling upgrade."""
    if not door.moves_away_from_routers(host, target):
        return
    for name in target.routers:
        if state.is_executing and state.inventory.get_host(name) not in state.active_hosts:
            raise Failure(f"Its address stays as it was, since {name} would lose it. Deploy both together.")
    yield from door.converge(target, door.servers_part(host, target))
    yield step(lambda host: verify.end(host, run.of(host.state).serving[host.name], remote.supervisor(host).status()))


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
    found = survey.of(host)
    vaults.refuse_losses(target, tls.losses(target, bool(found["router_speaks_https"])))
    if not found["router_keys"]:  # pyinfra first asks what would change, and the key is not made by then
        yield "true"
    elif not door.is_current(host, part := haproxy.part(host, target)):
        yield step(lambda host: tls.send(host, target))
        yield from door.converge(target, part)
        yield tls.REMOVE_UNUSED
    if found["former_router"]:
        yield END_FORMER_UNIT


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
    if survey.of(connected)["router_keys"] and door.is_current(connected, haproxy.part(connected, target)):
        return []
    return [f"Load the router, for {', '.join(target.backends)}. Running requests go on."]
