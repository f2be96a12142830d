"""All that a deploy asks before it acts, in one answer: each call costs a start of Python. Reads only."""

from typing import Any

from host.installer import environments
from host.supervisor import paths, peer, prune, release, routing, status, weights


def survey(model: str, revision: str, keep: int) -> dict[str, Any]:
    return {
        "tools": environments.complete_lock(paths.TOOLS),
        "runtimes": [folder.name for folder in paths.RUNTIMES.glob("*") if environments.complete_lock(folder)],
        "checkpoint": weights.recorded(model, revision),
        "intact_releases": [folder.name for folder in paths.RELEASES.glob("*") if release.intact(folder.name)],
        "status": status.status(),
        "prunable": bool(prune.plan(keep)),
        "link": peer.link(),
        "router_key_ids": routing.key_ids(),
    }
