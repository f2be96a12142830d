"""What a deploy would change on a host, from each role's preview. It only reads."""

from collections.abc import Callable

from pyinfra.api import Host

from sparkwright.deploying import share, survey
from sparkwright.deploying.deployment import Deployment
from sparkwright.release import gate as gate_of
from sparkwright.remote import connections

from .. import own, preflight, release, router, service, verify


def describe(host: Host, warn: Callable[[object], None]) -> list[str]:
    target, lines = connections.target_of(host), []
    if target.serves:
        deployment = preflight.judge(host, target, warn)
        lines = [line for role in share.every() if role.preview for line in role.preview(host, deployment)]
        lines += own.preview(host)
        activations = [(each, _activation(host, each)) for each in deployment.of_each_server]
        if lines or any(activation for _, activation in activations):
            for each, activation in activations:
                lines += each.named([activation or "The engine keeps running."])
    return lines + router.preview(host, target)


def _activation(host: Host, deployment: Deployment) -> str | None:
    server = deployment.server
    status, built, now = survey.status(host, server), release.wanted(host, deployment), release.current(host, server)
    gate = ", ".join(gate_of(deployment.settings))
    if status and status.activating:
        return f"The deploy first follows the activation of {status.activating}, which is under way."
    if not (status and now and (status.healthy or status.engine == "active")):
        return f"The engine starts, and must pass {gate}."
    repaired = now.edited or service.changes_the_engines_unit(host, server)
    if verify.is_settled(status, built) and not repaired:
        return None
    if built and built.manifest.engine == now.engine and not repaired:
        return f"The engine keeps running, and must pass {gate}."
    return f"The engine RESTARTS, and must pass {gate}; if it does not, the host goes back. Requests wait meanwhile."
