"""The supervisor's status and outcomes, in the user's terms."""

from textwrap import indent

from host.contract import paths
from host.contract.replies import Status
from host.contract.state import Activation

OUTCOMES = {
    "refused": "was refused, and nothing was stopped",
    "reverted": "failed, and the host went back to its last good release",
    "failed": "failed",
    "interrupted": "was interrupted",
    "tried": "was only tried",
}


def serving(status: Status) -> str:
    if not status.healthy:
        return f"Nothing is serving now. {why_down(status)}".strip()
    verdict = "verified" if status.verified else "UNVERIFIED"
    return f"Release {status.release} is serving, {verdict}. {status.fallback_because or ''}".strip()


def failed_activation(activation: Activation, status: Status) -> str:
    outcome = "was cancelled" if activation.cancelled_by else OUTCOMES[str(activation.outcome)]
    headline = f"Release {activation.release} {outcome}:"
    return f"{headline}\n{indent(activation.failure, '  ')}\n{serving(status)}"


def how_to_connect(status: Status) -> str:
    if status.node == "worker":
        return f"{serving(status)} This is the cluster's worker: clients use its head."
    if status.network_url:
        where = f"{status.network_url}/v1. On the host, `sudo cat {paths.KEYS}` prints a key."
        step = "To use it from here, run `sparkwright connect`; to let a colleague in, `sparkwright keys add NAME`."
    else:
        where = f"{status.url}/v1 on the host, where `sudo cat {paths.KEYS}` prints the key."
        step = "To use it from here, run `sparkwright connect`."
    lines = [" ".join([serving(status), *shut_out(status)]), f"{status.model} is at {where}"]
    lines += [
        f"{name} ({each.task}) is there too, as {each.model}. {serving(each)}" for name, each in status.servers.items()
    ]
    return "\n  ".join([*lines, step])


def shut_out(status: Status) -> list[str]:
    """Why people cannot use a server that is healthy in itself."""
    lines = [f"{status.https_problem} Run `sparkwright deploy`."] if status.https_problem else []
    if status.door_problem:
        lines.append(status.door_problem)
    if status.refuses_named_keys:
        names = ", ".join(status.named_keys)
        lines.append(f"This release is from an older kit, and REFUSES the keys of {names} until you deploy a new one.")
    return lines


def why_down(status: Status) -> str:
    if status.down_because:
        return status.down_because
    if stopped := status.stopped:  # the first supervisor gives no cause
        return f"{stopped.by} stopped it at {stopped.at}. Run `sparkwright start`."
    return "The engine is starting." if status.engine in ("active", "activating") else ""
