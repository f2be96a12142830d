"""The host's account of itself. Reads only."""

from dataclasses import asdict
from typing import Any

from . import engine, history, paths, peer, release, routing, state, systemd
from .errors import Problem


def why_unverified(current: release.Release) -> str | None:
    if (reason := state.load().why_unverified(current.id)) or current.node != "head":
        return reason
    try:
        reason = peer.call("report")["unverified"]
    except Problem as problem:
        return str(problem)
    return reason and f"on the cluster's worker, {reason}"


def status() -> dict[str, Any]:
    host_state = state.load()
    current_id = release.current_id()
    current = release.load(current_id) if current_id and release.intact(current_id) else None
    if current:
        unverified = why_unverified(current)
    else:
        unverified = "its files were changed by hand" if current_id else "no release is active"
    is_worker = bool(current and current.node == "worker")
    unit = systemd.show(paths.ENGINE_UNIT, "ActiveState", "UnitFileState")
    unit |= systemd.show(paths.CLUSTER_UNIT, "UnitFileState") if is_worker else {}
    verdict = host_state.verdicts.get(current_id or "")
    return {
        "release": current_id,
        "url": current and current.url,
        "model": current and current.model,
        "engine": unit["ActiveState"],
        "starts_at_boot": unit["UnitFileState"] == "enabled",
        "healthy": bool(current and engine.running() and (is_worker or engine.healthy(current))),
        "node": current and current.node,
        "routed": bool(routing.key_ids()),
        "ready": paths.READY.exists(),
        "verified": unverified is None,
        "unverified_because": unverified,
        "verdict": verdict and asdict(verdict),
        "last_verification": next(iter(history.summaries(last=1)), None),
        "stopped": host_state.stopped,
        "good_releases": host_state.good,
        "blocked_releases": host_state.blocked,
        "activating": host_state.pending and host_state.pending.release,
        "activations": [asdict(activation) for activation in host_state.activations],
        "events": host_state.events,
    }
