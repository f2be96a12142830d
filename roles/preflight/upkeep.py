"""What the box's owner should see to, though it stops no deploy."""

import json
from collections.abc import Iterator

from host.contract.updates import simulated
from sparkwright.deploying.survey import Readings

from .findings import Finding

UPDATE = "Run `sparkwright update`."


def examine(readings: Readings) -> Iterator[Finding]:
    if urgent := [change.name for change in simulated(readings["upgrades"]) if change.is_security]:
        yield Finding("warn", "security", f"Security updates wait for {_some(urgent)}.", UPDATE)
    if due := readings["reboot_required"].split():
        yield Finding("warn", "reboot", f"A reboot is due{f', for {_some(due[1:])}' if due[1:] else ''}.", UPDATE)
    if readings["torn"]:
        yield _half_updated(readings["torn"])
    links = readings["default_links"].split()
    if links and set(links) <= set(readings["power_saving"].split()):
        detail = f"{links[0]} is the only way out, and saves power, which can make the box slow to reach or lose it."
        remedy = "Set `wifi.powersave = 2` under [connection] in a file of /etc/NetworkManager/conf.d, or use a cable."
        yield Finding("warn", "wifi", detail, remedy)
    for killer in sorted(set(readings["killers"].split())):
        # As Ubuntu ships it, systemd-oomd watches only people's sessions.
        if killer != "systemd-oomd" or "kill" in readings["oomd_watches"].split():
            detail = f"{killer} kills programs when memory is low, which looks like a crash of the engine."
            yield Finding("warn", "killer", detail, "Turn it off: the kit has a memory floor of its own.")


def _half_updated(answer: str) -> Finding:
    """Only a warning, since the score also counts desktop packages that an owner has removed."""
    try:
        found = json.loads(answer)
        name, torn = found["name"], float(found["torn"])
    except (ValueError, TypeError, LookupError):
        return Finding("note", "ota", f"NVIDIA's check for a half-updated box says: {' '.join(answer.split())[:120]}")
    if not torn:
        return Finding("ok", "ota", f"NVIDIA's release {name} is installed whole.")
    remedy = "Run `sparkwright update --firmware`. `sudo nvidia-spark-ota-check summary` lists what is missing."
    return Finding("warn", "ota", f"NVIDIA's release {name} is half-installed, with a torn score of {torn:g}.", remedy)


def _some(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if names[5:] else "")
