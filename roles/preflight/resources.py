"""Whether this deploy has the memory, disk, port and bundle that it needs."""

import re
from collections import Counter
from collections.abc import Iterator

from host.contract.decisions import sharing
from host.contract.manifest import id_of
from host.contract.memory import GIB, gib, parse_meminfo
from host.contract.wording import missing_models
from sparkwright.deploying.deployment import Deployment
from sparkwright.deploying.survey import Readings
from sparkwright.release import demand

from ..door import pools
from . import ports
from .findings import Finding, rows

RUNTIME_BYTES = 10 * GIB  # 8 installed, and room to unpack
WORKING_BYTES = 2 * GIB  # system packages, compile caches, logs


def examine(readings: Readings, deployment: Deployment) -> Iterator[Finding]:
    yield _memory(readings, deployment)
    yield from _disks(readings, deployment)
    yield _port(readings, deployment.settings.port)
    if bundle := deployment.bundle:
        made_for = (bundle.architecture, bundle.os or readings["os_id"])
        if made_for != (readings["architecture"], readings["os_id"]):
            yield Finding(
                "stop", "bundle", f"It was made for {' '.join(made_for)}.", "Make it with a host like this one."
            )
        elif any(each.lock != bundle.lock_of(each.wheels_folder, each.lock) for each in deployment.of_each_server):
            detail = "Its wheels are for another version of vLLM, or not those of the inventory's lock."
            yield Finding("stop", "bundle", detail, "Run `sparkwright bundle` on it again.")
        elif not {id_of(deployment.tools_lock), *_runtimes(deployment)} <= set(bundle.locks):
            detail = "The host gets its wheels, which are not those that this kit pins, and may lack security fixes."
            yield Finding("warn", "bundle", detail, "Run `sparkwright bundle` on it again, where there is a network.")


def _memory(readings: Readings, deployment: Deployment) -> Finding:
    meminfo = parse_meminfo(readings["meminfo"])
    total, available = meminfo["MemTotal"], meminfo["MemAvailable"]
    demands = {
        each.server: demand.of(each.settings, _pinned_bytes(each), each.server, each.size)
        for each in deployment.of_each_server
    }
    door_bytes = pools.memory_bytes(pools.of([{each.server: each.settings for each in deployment.of_each_server}]))
    # Our own engine gives its memory back first. The supervisor, which knows how much, judges again before it stops it.
    ours = readings["engine_pids"] or readings["further_pids"] or readings["activating"] == "active"
    refusal = sharing.refusal(demands, total, total if ours else available, door_bytes)
    if refusal is None:
        needed = sum(each.need(total) for each in demands.values()) + door_bytes
        return Finding("ok", "memory", f"{gib(available)} of {gib(total)} available; needs {gib(needed)}.")
    in_processes = sum(meminfo.get(kind, 0) for kind in ("AnonPages", "Shmem", "SUnreclaim"))
    if not ours and not rows(readings["gpu_processes"]) and total - available - in_processes > total / 5:
        detail = f"Only {gib(available)} of {gib(total)} is available, and no process owns the rest: a dead engine's."
        return Finding("stop", "memory", detail, "Wait for it to come back, or reboot.")
    return Finding("stop", "memory", refusal)


def _disks(readings: Readings, deployment: Deployment) -> Iterator[Finding]:
    pinned = tuple(source.repository for each in deployment.of_each_server for source in each.sources if source.pinned)
    sizes = re.findall(r"^(\d+)\s.*/(.*)", readings["downloaded"], re.MULTILINE)
    downloaded = sum(max((int(size) for size, name in sizes if name == each), default=0) for each in pinned)
    needs = Counter({"/opt": RUNTIME_BYTES * sum(each not in readings["runtimes"] for each in _runtimes(deployment))})
    needs["/var/lib"] += WORKING_BYTES
    weights = sum(map(_pinned_bytes, deployment.of_each_server))
    needs[deployment.settings.models_dir or "/var/lib"] += max(0, weights - downloaded)
    disks = re.findall(r"^(\S+) +(\d+)$", f"{readings['disks']}\n{readings['models_disk']}", re.MULTILINE)
    if readings["missing_models"].startswith("/"):
        yield Finding("stop", "disk", *missing_models(readings["missing_models"]))
        return
    if len(disks) != len(needs):
        yield Finding("stop", "disk", "df does not answer.", f"Check the mounts of {' and '.join(needs)}.")
        return
    for disk in dict(disks).items():
        folders = [folder for folder, (source, _) in zip(needs, disks, strict=True) if source == disk[0]]
        needed, free = sum(needs[folder] for folder in folders), int(disk[1])
        detail = f"{gib(free)} free for {' and '.join(folders)}; needs {gib(needed)}."
        yield Finding("ok", "disk", detail) if free >= needed else Finding("stop", "disk", detail, "Free some space.")


def _port(readings: Readings, port: int) -> Finding:
    # During an activation the engine may have come or gone between the two readings.
    ours = f"{readings['engine_pids']} {readings['front_pids']}"
    if readings["activating"] != "active" and (holder := ports.other_holder(readings, port, ours)):
        return Finding("stop", "port", f"{port} is taken by {holder}.", "Stop it, or change spark_port.")
    if ports.listeners(readings, port):
        return Finding("ok", "port", f"{port} is held by our own server.")
    return Finding("ok", "port", f"{port} is free.")


def _pinned_bytes(deployment: Deployment) -> int:
    return sum(source.pinned_bytes for source in deployment.sources)


def _runtimes(deployment: Deployment) -> set[str]:
    return {each.runtime for each in deployment.of_each_server}
