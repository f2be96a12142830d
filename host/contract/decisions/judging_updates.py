"""What apt's plan means for a Spark: which changes matter most, whether it reboots, and why it is refused."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from host.contract.updates import KnownBad, Plan

# The first that matches counts.
PARTS = {
    "driver": r"linux-(modules|objects|signatures)-nvidia-\d.*|(xserver-xorg-video-|lib)?nvidia-(.*-)?\d{3}(-.*)?",
    "kernel": r"linux-(image|modules|headers|tools|nvidia|generic)(-.*)?",
    "CUDA": r"cuda-.*|lib(cu|npp|nv).*-\d+-\d+",
}
NEEDS_A_REBOOT = re.compile(r"libc6|dbus|linux-firmware.*|nvidia-spark-(grub|initcall)-.*")
# A Spark has no GPU without one package of each kind.
DRIVERS_CORE = (
    r"nvidia-driver-\d+.*",
    r"nvidia-kernel-common-\d+.*",
    r"libnvidia-compute-\d+.*",
    r"nvidia-utils-\d+.*",
)
KERNEL_IMAGE = re.compile(r"linux-image-(?:unsigned-)?(\d+\.\d+\.\d+.*)")


@dataclass(frozen=True)
class Refusal:
    reason: str
    holds: list[str]  # apt takes the rest once these packages are held


def part_of(package: str) -> str | None:
    return next((part for part, pattern in PARTS.items() if re.fullmatch(pattern, package)), None)


def reboots(plan: Plan) -> bool:
    """As far as can be told ahead. Any package may ask for a reboot as it is installed."""
    names = [change.name for change in plan.changes]
    is_deep = any(part_of(name) in ("kernel", "driver") or NEEDS_A_REBOOT.fullmatch(name) for name in names)
    return is_deep or plan.reboot_is_due or bool(plan.firmware)


def newest_kernel(packages: dict[str, str]) -> str | None:
    """The one that the boot loader starts, unless its owner has told it otherwise."""
    return max((found[1] for found in map(KERNEL_IMAGE.fullmatch, packages) if found), key=_numbers, default=None)


def refusals(plan: Plan, known: Sequence[KnownBad], with_firmware: bool) -> list[Refusal]:
    changed = plan.installed | {change.name: change.new for change in plan.changes}
    after = {name: version for name, version in changed.items() if version}
    # The modules tie the kernel to the driver, so apt keeps both or neither.
    holds = [change.name for change in plan.changes if change.old and part_of(change.name) in ("kernel", "driver")]
    found = [Refusal(reason, holds) for reason in _against_the_driver(plan, after, known)]
    if reboots(plan) and (kernel := newest_kernel(after)):
        is_added = kernel != newest_kernel(plan.installed)
        for reason in _against_the_kernel(kernel, plan, after, known):
            if is_added or _has_module(kernel, plan.installed) != _has_module(kernel, after):
                found.append(Refusal(reason, holds))
            else:  # no hold would help
                found.append(Refusal(f"{reason} It is installed already, and the reboot would start it.", []))
    for change in plan.changes if not with_firmware else ():
        bad = (each for each in known if change.new and each.covers("firmware", change.name))
        found += [Refusal(f"{change.name} {each.fault}. {each.remedy}", [change.name]) for each in bad]
    return found


def _against_the_driver(plan: Plan, after: dict[str, str], known: Sequence[KnownBad]) -> Iterator[str]:
    lost = [name for kind in DRIVERS_CORE if not _named(kind, after) for name in _named(kind, plan.installed)]
    if lost:
        yield f"The plan removes NVIDIA's driver: {', '.join(lost)}."
    arriving = {change.name: change.new for change in plan.changes if change.new}
    versions = {arriving[name] for kind in DRIVERS_CORE for name in _named(kind, arriving)}
    for version in sorted({re.sub(r"^\d+:|-.*", "", each) for each in versions}):  # without Debian's additions
        yield from (f"Driver {version} {each.fault}." for each in known if each.covers("driver", version))


def _against_the_kernel(kernel: str, plan: Plan, after: dict[str, str], known: Sequence[KnownBad]) -> Iterator[str]:
    for each in known:
        if kernel != plan.kernel and each.covers("kernel", kernel) and not _is_mended(each, after):
            yield f"Kernel {kernel} {each.fault}. {each.remedy}"
    if any(_named(kind, plan.installed) for kind in DRIVERS_CORE) and not _has_module(kernel, after):
        yield f"Kernel {kernel} would have no NVIDIA module (linux-modules-nvidia-*-{kernel}), and so no GPU."


def _has_module(kernel: str, packages: dict[str, str]) -> bool:
    is_built_here = _named(r"nvidia-dkms-\d+.*", packages) and f"linux-headers-{kernel}" in packages
    return bool(is_built_here or _named(rf"linux-modules-nvidia-\d+.*-{re.escape(kernel)}", packages))


def _is_mended(bad: KnownBad, packages: dict[str, str]) -> bool:
    return any(
        name in packages and _numbers(packages[name]) >= _numbers(least) for name, least in bad.mended_by.items()
    )


def _named(pattern: str, packages: dict[str, str]) -> list[str]:
    return [name for name in packages if ":" not in name and re.fullmatch(pattern, name)]


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]
