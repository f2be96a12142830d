"""The host's account of itself. Reads only."""

from ipaddress import ip_address

from host.contract import paths
from host.contract.decisions.explaining import Outage, why_down, why_fallback
from host.contract.errors import Problem
from host.contract.replies import Status
from host.installer import environments, repair
from host.records import history, keys, releases, state
from host.server import engine, https, peer
from host.system import machine, network, systemd

LOCKED_OUT = (
    "the server refuses every key of {}. It must be UTF-8 text with a key in it, "
    f"owned by root:{paths.USER} with mode 640"
)


def why_unverified() -> str | None:
    """Why the current release does not count as verified; None if it does."""
    if (current := releases.current_id()) is None:
        return "no release is active"
    if not releases.intact(current):
        return "its files are damaged, or were changed by hand"
    return why_its_verdict_lapsed(releases.load(current))


def why_its_verdict_lapsed(release: releases.Release) -> str | None:
    reason = state.load().why_unverified(release.id, machine.fingerprint())
    if reason or release.node != "head":
        return reason
    try:
        reason = peer.ask().report().unverified
    except Problem as problem:
        return str(problem)
    return reason and f"on the cluster's worker, {reason}"


def status() -> Status:
    host_state, now, current_id = state.load(), engine.running(), releases.current_id()
    readable = {each.id: each for each in releases.all_readable()}
    current = engine.served(now) if now else readable.get(current_id or "")
    is_worker = bool(current and current.node == "worker")
    healthy = bool(current and now and (is_worker or engine.healthy(current)))
    unverified = why_unverified()
    if current and healthy and not is_worker:
        unverified = _lockout(current) or unverified
    front, names = https.settings(), sorted(keys.named() or {})
    unit = systemd.show(paths.ENGINE_UNIT, "ActiveState", "UnitFileState", "NRestarts")
    if is_worker:
        unit |= systemd.show(paths.CLUSTER_UNIT, "UnitFileState")
    down_because = None
    if not healthy:
        outage = Outage(
            startable=readable,
            unit_is_trying=systemd.is_busy(paths.ENGINE_UNIT),
            restarts=int(unit["NRestarts"]),
            engine_runs=now is not None,
            on_worker=is_worker,
            damage=_damage(current) if current else None,
            lack_of_memory=current.memory.refusal(*machine.total_and_available()) if current else None,
        )
        down_because = why_down(host_state, outage)
    return Status(
        release=current_id,
        url=current.url if current else None,
        model=current.model if current else None,
        engine=unit["ActiveState"],
        starts_at_boot=unit["UnitFileState"] == "enabled",
        healthy=healthy,
        node=current.node if current else None,
        routed=bool(keys.router_ids()),
        ready=paths.READY.exists(),
        verified=unverified is None,
        unverified_because=unverified,
        verdict=host_state.verdicts.get(current_id or ""),
        last_verification=history.latest(),
        stopped=host_state.stopped,
        good_releases=host_state.good,
        blocked_releases=host_state.blocked,
        activating=host_state.pending.release if host_state.pending else None,
        activations=host_state.activations,
        events=host_state.events,
        crashes=host_state.crashes,
        down_because=down_because,
        network_url=front.url if front else _plain_network_url(current),
        https_problem=https.problem(front, healthy) if front else None,
        named_keys=names,
        refuses_named_keys=bool(names and current and not is_worker and not keys.knows_names(current)),
        rejected_releases=host_state.rejected,
        fallback_because=why_fallback(host_state, now.release, readable) if now and not is_worker else None,
    )


def _lockout(current: releases.Release) -> str | None:
    files = dict.fromkeys([paths.KEYS, keys.own_file(paths.CHECKS_KEY, current)])
    return next((LOCKED_OUT.format(path) for path in files if engine.refuses(current, keys.first(path))), None)


def _plain_network_url(current: releases.Release | None) -> str | None:
    if current is None or current.node == "worker" or (bind := ip_address(current.bind)).is_loopback:
        return None
    if not bind.is_unspecified:
        return current.url
    return f"http://{address}:{current.port}" if (address := network.own_address()) else None


def _damage(current: releases.Release) -> str | None:
    if edited := releases.edited(current.id):
        return f"{current.folder / edited[0]} is damaged or was changed by hand"
    if not environments.complete_lock(current.bin.parent) and not repair.is_under_way():
        return "its runtime is damaged, and the host could not repair it"
    return None
