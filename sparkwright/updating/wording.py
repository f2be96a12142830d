"""An update's plan, refusals and end, in the user's terms."""

import shlex
from collections.abc import Iterator, Sequence
from textwrap import fill, indent

from host.contract.decisions.judging_updates import Refusal, part_of, reboots
from host.contract.servers import MAIN
from host.contract.updates import Change, Plan, Update
from sparkwright.reports import verify_text

HEADINGS = {"kernel": "Kernel", "driver": "Driver", "CUDA": "CUDA", None: "Other packages"}


def plan(name: str, found: Plan) -> str:
    lines = [*_by_part(found.changes), *_listed("Firmware", found.firmware)]
    if found.held:
        lines.append(f"Held, and left as they are: {', '.join(found.held)}")
    if reboots(found):
        dark = ", and the firmware may leave the box dark for 25 minutes" if found.firmware else ""
        lines.append(f"A REBOOT follows{dark}.")
    elif found.changes:
        lines.append("The engine restarts. No reboot follows, unless a package asks for one.")
    else:
        lines.append("The system is up to date.")
    return "\n  ".join([f"{name}:", *lines])


def refused(name: str, refusals: Sequence[Refusal]) -> str:
    lines = [f"The update of {name} is refused, and nothing was changed:", *(f"  {each.reason}" for each in refusals)]
    if all(each.holds for each in refusals):
        holds = sorted({package for each in refusals for package in each.holds})
        lines.append(f"To take the rest, run this on {name} and update again. `apt-mark unhold` undoes it.")
        lines.append(f"  sudo apt-mark hold {shlex.join(holds)}")
    return "\n".join(lines)


def verifications(name: str, update: Update) -> Iterator[str]:
    for server, report in update.reports.items():
        label = name if server == MAIN.name else f"{name} ({server})"
        yield verify_text.text(label, report)


def passed(name: str, update: Update) -> str:
    rebooted = ", and rebooted" if update.reboots else ""
    is_checked = update.reports or update.node == "worker"
    checked = "Its servers answer, verified." if is_checked else "No server runs, so nothing was verified."
    return f"{name}: Updated {len(update.changed)} package{'s' * (len(update.changed) != 1)}{rebooted}. {checked}"


def failed(cause: str, by_host: dict[str, Update]) -> str:
    lines = ["The update FAILED.", indent(cause, "  ")]
    for name, update in by_host.items():
        if not update.changed:
            lines.append(f"No package was changed on {name}.")
            continue
        lines += [f"These packages changed on {name}:", *(f"  {line}" for line in _by_part(update.changed))]
        if update.way_back:
            lines.append(f"To go back, run this on {name}, and then `sparkwright verify` from here:")
            lines += [f"  {command}" for command in update.way_back]
        if update.lost:
            lines.append(fill(f"The old versions of these are no longer to be had: {', '.join(update.lost)}.", 118))
    if any(update.firmware and update.changed for update in by_host.values()):
        lines.append("Firmware is not taken back.")
    return "\n".join(lines)


def _by_part(changes: Sequence[Change]) -> Iterator[str]:
    for part, heading in HEADINGS.items():
        yield from _listed(heading, [change for change in changes if part_of(change.name) == part])


def _listed(heading: str, changes: Sequence[Change]) -> list[str]:
    lines = [f"  {change}{' (security)' if change.is_security else ''}" for change in changes]
    return [heading, *lines] if lines else []
