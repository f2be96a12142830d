"""The supervisor's status and outcomes, in the user's terms."""

from textwrap import indent

from host.contract import paths
from host.contract.replies import Status, Summary
from host.contract.state import Activation
from host.contract.wire import Json

OUTCOMES = {
    "refused": "was refused, and nothing was stopped",
    "reverted": "failed, and the host went back to its last good release",
    "failed": "failed",
    "interrupted": "was interrupted",
    "tried": "was only tried",
}

DOOR = {"open": "open", "shut": "shut: requests wait", "stopped": "shut: requests are told of the stop"}


def serving(status: Status) -> str:
    if not status.healthy:
        return f"Nothing is serving now. {status.down_because or _why_down(status)}".strip()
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


def status_page(name: str, status: Status) -> str:
    lines = [f"{name}: {serving(status)}"]
    if status.release:
        boot = "starts at boot" if status.starts_at_boot else "does not start at boot"
        where = f" ({status.model} at {status.network_url or status.url}/v1)" if status.url else ""
        lines.append(f"  Release     {status.release}{where}")
        lines.append(f"  Engine      {status.engine}, {'healthy' if status.healthy else 'not answering'}, {boot}")
    if status.task != "chat":
        lines.append(f"  Task        {status.task}")
    if status.release and status.door:
        lines.append(f"  Door        {DOOR[status.door]}")
    if status.updating:
        lines.append(f"  Update      in phase '{status.updating}'; `sparkwright update` follows it")
    if status.named_keys:
        lines.append(f"  Keys        {', '.join(status.named_keys)}")
    lines += [f"  Shut out    {line}" for line in shut_out(status)]
    if status.node:
        lines.append(f"  Cluster     the {status.node}")
    if status.routed and status.node != "worker":
        lines.append(f"  Router      {'may send' if status.ready else 'sends no'} requests")
    if verdict := status.verdict:
        lines.append(f"  Verdict     {verdict.at}  {_first_line(verdict.detail)}")
    if status.release and status.unverified_because:
        lines.append(f"  Unverified  {_first_line(status.unverified_because)}. `sparkwright deploy` verifies it.")
    if last := status.last_verification:
        other = "" if last.ran_on["release"] == status.release else f", on release {last.ran_on['release']}"
        lines.append(f"  Last verify {last.at}  {_outcome(last)}{other}")
    good = [f"{each} (rolled back from)" if each in status.rejected_releases else each for each in status.good_releases]
    lines.append(f"  Good        {', '.join(good) or 'none'}")
    lines.append("  Activations")
    for each in status.activations[-5:]:
        outcome = each.outcome or f"in progress: {'going back, ' if each.reverting else ''}{each.phase}"
        lines.append(f"    {each.at}  {each.release}  {outcome}, by {each.by}")
        lines += indent(each.failure, " " * 6).splitlines()
    if status.crashes:
        lines.append("  Crashes, each followed by a restart")
        for crash in status.crashes[-3:]:
            lines += [f"    {crash.at}  {crash.release}", *indent(crash.cause, " " * 6).splitlines()]
        if earlier := status.crashes[:-3]:
            lines.append(f"    and {len(earlier)} before those, since {earlier[0].at}")
    if status.events:
        lines += ["  Events", *(f"    {event.at}  {event.text}" for event in status.events[-5:])]
    return "\n".join(lines)


def verification(name: str, report: Json, results: str) -> str:
    *table, tally = results.splitlines()
    ran_on = ", ".join(f"{part} {value}" for part, value in report["ran_on"].items() if value != "none")
    if report["compared_with"]:
        changes = (f"      {change}" for change in report["changes"] or ["no change"])
        comparison = [f"Since the last good run, of {report['compared_with']}:", *changes]
        if report["changes"] and report["passed"]:
            comparison.append("None of these changes is a failure.")
    else:
        from_now_on = " Later runs are compared with this one." if report["passed"] else ""
        comparison = [f"Compared with no earlier run.{from_now_on}"]
    return "\n".join([f"{name}: {ran_on}", *table, *comparison, tally])


def _outcome(last: Summary) -> str:
    if not last.passed:
        return f"FAILED: {', '.join(last.failures)}"
    if not last.covered:
        return "passed (the host's older supervisor does not say which checks ran)"
    return f"passed {'only ' if last.only else ''}{', '.join(last.covered)}"


def _why_down(status: Status) -> str:
    """For a supervisor from before `down_because`."""
    if stopped := status.stopped:
        return f"{stopped.by} stopped it at {stopped.at}. Run `sparkwright start`."
    return "The engine is starting." if status.engine in ("active", "activating") else ""


def _first_line(text: str) -> str:
    return text.splitlines()[0].rstrip(".")
