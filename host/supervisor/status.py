"""The host's account of itself. Reads only."""

from dataclasses import asdict
from typing import Any

from . import engine, history, paths, release, state, systemd


def status() -> dict[str, Any]:
    host_state = state.load()
    unit = systemd.show(paths.ENGINE_UNIT, "ActiveState", "UnitFileState")
    current_id = release.current_id()
    current = release.load(current_id) if current_id and release.intact(current_id) else None
    if current:
        unverified = host_state.why_unverified(current.id)
    else:
        unverified = "its files were changed by hand" if current_id else "no release is active"
    verdict = host_state.verdicts.get(current_id or "")
    return {
        "release": current_id,
        "url": current and current.url,
        "model": current and current.model,
        "engine": unit["ActiveState"],
        "starts_at_boot": unit["UnitFileState"] == "enabled",
        "healthy": bool(current and engine.running() and engine.healthy(current)),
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
