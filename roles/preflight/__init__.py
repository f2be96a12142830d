"""Decides whether a host may be deployed to. Reads only."""

from collections.abc import Callable
from pathlib import Path

from pyinfra import host, logger
from pyinfra.api import Host

from host.supervisor.machine import dgx_version
from roles.plan import Plan, make_plan
from roles.readings import Readings, parse
from roles.steps import refuse
from sparkwright import connections, remote, standing
from sparkwright.errors import Failure
from sparkwright.platforms import PLATFORMS
from sparkwright.target import Target

from . import gb10, link, resources
from .findings import Finding

PROBE = Path(__file__).with_name("probe.sh")
_names: dict[str, str] = {}  # by boot id: two addresses can lead to one machine


def admit(target: Target) -> Plan | None:
    """Not an operation: it runs before any does, so a refusal changes nothing, and --dry shows it."""
    if not target.serves:
        return None
    try:
        connections.prepare(host)
        return judge(host, target, lambda warning: logger.warning(f"{host.print_prefix}{warning}"))
    except Failure as failure:
        refuse(failure)
        return None


def judge(connected: Host, target: Target, warn: Callable[[Finding], None]) -> Plan:
    readings = read(connected)
    standing.of(connected.name).release = Path(readings["current"]).name if readings["engine_pids"] else None
    nodes, findings = link.find(connected, target)
    findings += examine(readings, target)
    if (first := _names.setdefault(readings["boot_id"] or target.name, target.name)) != target.name:
        detail = f"This is the same machine as {first}, and a machine runs one server."
        findings.append(Finding("stop", "inventory", detail, "Keep one of them."))
    for warning in (finding for finding in findings if finding.level == "warn"):
        warn(warning)
    stops = [f"  {finding}" for finding in findings if finding.level == "stop"]
    if stops or (plan := make_plan(target, readings["architecture"], nodes)) is None:
        raise Failure("\n".join(["Preflight refused this host, and nothing was changed:", *stops]))
    return plan


def read(connected: Host) -> Readings:
    return parse(remote.shell(connected, "sh", stdin=PROBE.read_text("utf-8")))


def examine(readings: Readings, target: Target) -> list[Finding]:
    platform, architecture = PLATFORMS[target.settings.platform], readings["architecture"]
    dgx_os = f"DGX OS {version}, " if (version := dgx_version(readings["dgx_release"])) else ""
    findings = [Finding("ok", "system", f"{dgx_os}{readings['os']}, kernel {readings['kernel']}, {architecture}.")]
    if architecture not in platform.architectures:
        detail = f"This host is {architecture}, not {' or '.join(platform.architectures)}."
        findings.append(Finding("stop", "architecture", detail, "Deploy to a DGX Spark."))
    if platform.gpu:
        findings += gb10.examine(readings, platform.gpu)
    if plan := make_plan(target, architecture):
        findings += resources.examine(readings, plan)
    return findings
