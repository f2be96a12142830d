"""Decides whether a host may be deployed to. Reads only."""

import shlex
from collections.abc import Callable, Iterator
from pathlib import Path

from pyinfra import host, logger
from pyinfra.api import Host

from host.contract import GENERATION, versions
from host.contract.wording import dgx_version
from sparkwright import remote
from sparkwright.deploying import standing
from sparkwright.deploying.deployment import Deployment, make_deployment
from sparkwright.deploying.steps import refuse
from sparkwright.deploying.survey import Readings, parse
from sparkwright.errors import Failure
from sparkwright.inventory.target import Target
from sparkwright.release.platforms import PLATFORMS
from sparkwright.remote import connections
from sparkwright.settings import Settings

from . import gb10, link, netplan, network, resources, upkeep
from .findings import Finding

PROBE, UPKEEP = Path(__file__).with_name("probe.sh"), Path(__file__).with_name("upkeep.sh")
_names: dict[str, str] = {}  # by boot id: two addresses can lead to one machine


class Refused(Failure):
    def __init__(self, stops: list[Finding]) -> None:
        lines = (f"  {finding}" for finding in stops)
        super().__init__("\n".join(["Preflight refused this host, and nothing was changed:", *lines]))
        self.stops = stops


def admit(target: Target) -> Deployment | None:
    """Not an operation: it runs before any does, so a refusal changes nothing, and --dry shows it."""
    if not target.serves:
        return None
    try:
        connections.prepare(host)
        return judge(host, target, lambda warning: logger.warning(f"{host.print_prefix}{warning}"))
    except Failure as failure:
        refuse(failure)
        return None


def judge(connected: Host, target: Target, warn: Callable[[Finding], None]) -> Deployment:
    readings = read(connected)
    standing.of(connected.name).release = Path(readings["current"]).name if readings["engine_pids"] else None
    nodes, findings = link.find(connected, target)
    findings += [*netplan.find(connected, target, readings["link_file"]), *examine(readings, target)]
    if (first := _names.setdefault(readings["boot_id"] or target.name, target.name)) != target.name:
        detail = f"This is the same machine as {first}, and one entry would undo the other."
        findings.append(Finding("stop", "inventory", detail, "Keep one of them."))
    for warning in (finding for finding in findings if finding.level == "warn"):
        warn(warning)
    stops = [finding for finding in findings if finding.level == "stop"]
    if stops or (deployment := make_deployment(target, readings["architecture"], nodes)) is None:
        raise Refused(stops)
    return deployment


def diagnose(connected: Host, readings: Readings | None = None) -> list[Finding]:
    """For `doctor`."""
    target, readings = connections.target_of(connected), readings or read(connected, UPKEEP)
    if not target.serves:  # only a router
        return list(network.examine(readings, target))
    of_the_link = [*netplan.find(connected, target, readings["link_file"]), *link.find(connected, target)[1]]
    return [*examine(readings, target), *of_the_link, *upkeep.examine(readings)]


def read(connected: Host, *more: Path) -> Readings:
    models_dir = shlex.quote(connections.target_of(connected).settings.models_dir or "")
    script = "\n".join([f"MODELS_DIR={models_dir}", *(path.read_text("utf-8") for path in (PROBE, *more))])
    return parse(remote.shell(connected, "sh", stdin=script))


def examine(readings: Readings, target: Target) -> list[Finding]:
    platform, architecture = PLATFORMS[target.settings.platform], readings["architecture"]
    dgx_os = f"DGX OS {version}, " if (version := dgx_version(readings["dgx_release"])) else ""
    findings = [Finding("ok", "system", f"{dgx_os}{readings['os']}, kernel {readings['kernel']}, {architecture}.")]
    if architecture not in platform.architectures:
        detail = f"This host is {architecture}, not {' or '.join(platform.architectures)}."
        findings.append(Finding("stop", "architecture", detail, "Deploy to a DGX Spark."))
    if readings["generation"].isdecimal() and int(readings["generation"]) > GENERATION:
        findings.append(Finding("stop", "kit", "A newer sparkwright has deployed this host.", "Upgrade this one."))
    findings += dict.fromkeys(finding for settings in target.servers.values() for finding in _vllm(settings))
    if platform.gpu:
        findings += gb10.examine(readings, platform.gpu)
    if deployment := make_deployment(target, architecture):
        findings += resources.examine(readings, deployment)
    return [*findings, *network.examine(readings, target)]


def _vllm(settings: Settings) -> Iterator[Finding]:
    version = settings.vllm_version
    if not versions.of(version).tested:
        tested = " or ".join(each.version for each in versions.TESTED)
        detail = f"The kit has not been tested with vLLM {version}. The gate still applies."
        yield Finding("warn", "vllm", detail, f"For a tested one, set spark_vllm_version to {tested}.")
    if settings.task != "chat" and (advisory := versions.of(version).pooling_advisory):
        detail = f"vLLM {version} has an advisory on embeddings, {advisory}."
        yield Finding(
            "warn", "vllm", detail, f"For {settings.recipe}, set spark_vllm_version to {versions.TESTED[-1].version}."
        )
