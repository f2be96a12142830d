"""The GPU, its driver and the kernel: the known-bad states of a GB10. docs/reference/doctor.md gives the sources."""

import re
from collections.abc import Iterator
from pathlib import PurePath

from host.contract.decisions.alerting import clock_is_stuck
from host.contract.memory import gib, parse_meminfo
from sparkwright import known_bad
from sparkwright.deploying.survey import Readings

from .findings import NO_ANSWER, Finding, rows

SMALL_TENANT_MIB = 1024  # a desktop or a browser takes less
UPDATE = "Run `sudo apt dist-upgrade` or the maker's updater, then reboot."


def examine(readings: Readings, wanted_gpu: str) -> Iterator[Finding]:
    yield from _gpu(readings, wanted_gpu)
    yield _cuda(readings["nvcc"])
    yield from _kernel(readings)
    yield from _load(readings["gpu_load"], readings["clock_limit"])
    yield from _tenants(readings)
    if links := re.findall(r"==> (\S+) \(Up\)", readings["links"]):
        remedy = "It may carry far less than it reports: `sparkwright doctor --measure-link` tells."
        yield Finding("note", "connectx", f"{', '.join(sorted(links))} up.", remedy)


def _gpu(readings: Readings, wanted: str) -> Iterator[Finding]:
    """By name and compute capability: DMI strings differ by maker."""
    answer, loaded, installed = readings["gpu"], readings["driver_loaded"], readings["driver_installed"]
    if loaded and installed and loaded != installed:
        yield Finding("stop", "reboot", f"Driver {installed} is installed, but {loaded} is loaded.", "Reboot.")
    elif NO_ANSWER in answer:
        yield Finding("stop", "gpu", "nvidia-smi does not answer.", "Wait for a dying engine to end, or reboot.")
    elif "No devices were found" in answer:
        xid = " The kernel logged Xid 119." if re.search(r": 119$", readings["xids"], re.MULTILINE) else ""
        yield Finding("stop", "gpu", f"The driver finds no GPU, as can follow a plain `apt upgrade`.{xid}", UPDATE)
    elif "not found" in answer:
        yield Finding("stop", "gpu", "There is no nvidia-smi.", "Deploy to a DGX Spark, or try `sparkwright rehearse`.")
    elif not rows(answer):
        yield Finding("stop", "gpu", f"nvidia-smi says: {answer[:120]}", UPDATE)
    else:
        name, capability, driver = rows(answer)[0][:3]
        if (name, capability) != (wanted, "12.1"):
            yield Finding(
                "stop", "gpu", f"This is an {name} ({capability}), not an {wanted}.", "Deploy to a DGX Spark."
            )
            return
        yield Finding("ok", "gpu", f"{name}, compute capability {capability}.")
        yield _driver(driver)


def _driver(version: str) -> Finding:
    if bad := next((each for each in known_bad.read() if each.covers("driver", version)), None):
        return Finding(bad.level, "driver", f"{version} {bad.fault}.", bad.remedy)
    return Finding("ok", "driver", f"{version}.")


def _cuda(nvcc: str) -> Finding:
    release = re.search(r"release (\d+\.\d+)", nvcc)
    if release and release[1].startswith("13."):
        return Finding("ok", "cuda", f"nvcc {release[1]}.")
    found = f"CUDA {release[1]}" if release else "no nvcc"
    detail = f"/usr/local/cuda has {found}, and kernels are compiled with CUDA 13 at first start."
    return Finding("stop", "cuda", detail, "Install cuda-toolkit-13-0.")


def _kernel(readings: Readings) -> Iterator[Finding]:
    meminfo, kernel = parse_meminfo(readings["meminfo"]), readings["kernel"]
    for bad in known_bad.read():
        if bad.covers("kernel", kernel) and not (bad.boot_option and bad.boot_option in readings["boot_options"]):
            yield Finding(bad.level, "kernel", f"{kernel} {bad.fault}.", bad.remedy)
            return
    if meminfo.get("CmaFree", 0) > meminfo.get("CmaTotal", 0):  # the fault of 7.0.0-1019, on whichever kernel
        detail = f"{gib(meminfo['CmaFree'])} cannot be pinned under kernel {kernel}, and a start on two nodes fails."
        yield Finding("warn", "kernel", detail, "Boot with kho=off, or use kernel 6.17.")


def _load(csv: str, limit: str) -> Iterator[Finding]:
    """Only sustained load says anything: an idle GPU has a low clock and draws little."""
    samples = [tuple(map(float, found)) for found in re.findall(r"(\d+) %, (\d+) MHz, ([\d.]+) W", csv)]
    if not samples or any(busy < 90 for busy, _, _ in samples):
        return
    clock, watts = max(sample[1] for sample in samples), max(sample[2] for sample in samples)
    if clock_is_stuck(clock, int(limit) if limit.isdecimal() else None):
        detail = f"The GPU is stuck at {clock:.0f} MHz under load (healthy: about 2,300)."
        yield Finding("warn", "clock", detail, "Shut down and unplug the power supply; nvidia-smi -lgc does not help.")
    elif watts < 30 and not limit:  # a limit lowers the draw too
        detail = f"The GPU is busy but draws only {watts:.0f} W, as it does when an engine hangs."
        yield Finding(
            "warn", "hang", detail, "If answers have stopped, restart the server; the watchdog does so for ours."
        )


def _tenants(readings: Readings) -> Iterator[Finding]:
    ours = [*readings["engine_pids"].split(), *readings["further_pids"].split()]
    for pid, program, used, *_ in rows(readings["gpu_processes"]):
        is_small = (size := used.removesuffix(" MiB")).isdecimal() and int(size) < SMALL_TENANT_MIB
        if pid not in ours and not is_small:
            detail = f"{PurePath(program).name} (pid {pid}) holds {used} of the GPU."
            yield Finding("warn", "tenant", detail, "Stop it, or leave room for it in spark_memory_fraction.")
