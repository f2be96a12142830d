"""What `status` prints of one server: a headline, and a row for each thing that is worth knowing."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from textwrap import indent

from rich.console import Console
from rich.text import Text

from host.contract.decisions.activating import rollback_target
from host.contract.errors import Problem
from host.contract.replies import Description, Status, Summary
from host.contract.state import Activation, State
from sparkwright.release import differences
from sparkwright.remote import status_text
from sparkwright.table import printable
from sparkwright.times import ago

from .verify_text import with_labels

Row = tuple[str, str]  # a label, and one or more lines
Releases = Mapping[str, Description]  # the current and the kept ones, as far as the host could describe them

DOOR = {"shut": "shut: requests wait", "stopped": "shut: requests are told of the stop"}
MOST_DIFFERENCES, MOST_EVENTS = 3, 5
AT_A_TIME = re.compile(r"\bat (\d{4}-\d\d-\d\dT[\d:.]+\+00:00)")
PROCESS = re.compile(r" \(pid \d+\)")


def show(statuses: Mapping[str, Status], releases: Mapping[str, Releases], verbose: bool) -> None:
    """On a terminal, each headline is green or red."""
    pages = [Text(page(name, status, releases.get(name, {}), verbose)) for name, status in statuses.items()]
    for text, status in zip(pages, statuses.values(), strict=True):
        text.highlight_regex(r"^.*", "bold green" if is_well(status) else "bold red")
    Console().print(Text("\n\n").join(pages), soft_wrap=True)


def is_well(status: Status) -> bool:
    return status.healthy and status.verified and not status_text.shut_out(status)


def page(name: str, status: Status, releases: Releases, verbose: bool = False) -> str:
    rows = [*_trouble(status), *_facts(status), *_kept(status, releases, verbose)]
    if verbose:
        rows += _history(status)
    else:
        rows = [(label, _shortened(text)) for label, text in [*rows, *_mishaps(status)]]
    lines = [f"{name}: {_headline(status)}"]
    for label, text in rows:
        lines += [f"  {'' if number else label:<13}{line}" for number, line in enumerate(text.splitlines())]
    return "\n".join(map(printable, lines))


def _headline(status: Status) -> str:
    if not status.model:
        return "Nothing is serving now."
    state = f"serving, {'verified' if status.verified else 'UNVERIFIED'}," if status.healthy else "NOT SERVING"
    if status.node == "worker":
        return f"{status.model} is {state} as a worker of a cluster"
    where = f"{status.network_url}/v1" if status.network_url else f"{status.url}/v1 on the host"
    return f"{status.model}{'' if status.task == 'chat' else f' ({status.task})'} is {state} at {where}"


def _trouble(status: Status) -> Iterator[Row]:
    if not status.healthy:
        yield "Cause", status_text.why_down(status)
    if status.fallback_because:
        yield "Fallback", status.fallback_because
    yield "Shut out", "\n".join(status_text.shut_out(status))
    if status.release and status.unverified_because:
        yield "Unverified", f"{with_labels(_first_line(status.unverified_because))}. `sparkwright deploy` verifies it."
    if status.release and status.door and status.door in DOOR:
        yield "Door", DOOR[status.door]
    for pending in (each for each in status.activations if each.outcome is None):
        yield "Activation", f"of {pending.release}, begun {ago(pending.at)}: {_outcome(pending)}"
    if status.updating:
        yield "Update", f"in phase '{status.updating}'; `sparkwright update` follows it"


def _facts(status: Status) -> Iterator[Row]:
    if status.release:
        passed = f", which passed its gate {ago(status.verdict.at)}" if status.verdict and status.verified else ""
        yield "Release", f"{status.release}{passed}{'' if status.starts_at_boot else '. It does not start at boot'}"
    if last := status.last_verification:
        other = "" if last.ran_on["release"] == status.release else f", on release {last.ran_on['release']}"
        yield "Last verify", f"{ago(last.at)}: {_verified(last)}{other}"
    yield "Keys", ", ".join(status.named_keys)
    if status.node:
        yield (
            "Cluster",
            f"the {status.node}" + ("" if status.rank is None else f", rank {status.rank} among {status.nodes} nodes"),
        )
    if status.routed and status.node != "worker":
        yield "Router", f"{'may send' if status.ready else 'sends no'} requests"


def _verified(last: Summary) -> str:
    if not last.passed:
        return f"FAILED: {', '.join(last.failures)}"
    return f"passed {'only ' if last.only else ''}{', '.join(last.covered)}".strip()  # an older host names none


def _kept(status: Status, releases: Releases, verbose: bool) -> Iterator[Row]:
    """The good releases other than the current one, and first the one that `rollback` would bring back."""
    way_back = None
    with suppress(Problem):
        way_back = rollback_target(State(status.good_releases, activations=status.activations), status.release)
    lines = {}
    for kept in (each for each in status.good_releases if each != status.release):
        found = _differences(releases.get(status.release or ""), releases.get(kept))
        if len(found) > MOST_DIFFERENCES + 1 and not verbose:
            found[MOST_DIFFERENCES:] = [f"and {len(found) - MOST_DIFFERENCES} more"]
        line = f"{kept} (rolled back from)" if kept in status.rejected_releases else kept
        lines[kept] = f"{line} with {'; '.join(found)}" if found else line
    if way_back:
        yield "Rollback to", lines.pop(way_back)
    yield "Also kept" if way_back else "Kept", "\n".join(lines.values())


def _differences(current: Description | None, kept: Description | None) -> list[str]:
    if kept and kept.edited:
        return ["files that are damaged, or were changed by hand"]
    if not (current and current.settings and current.checkpoint and kept and kept.settings):
        return []
    found = [f"{what[0].lower()}{what[1:]}: {value}" for what, _, value in differences.of_settings(current, kept)]
    return [*found, *differences.of_contents(current, kept)] or [differences.ONLY_THE_KIT]


def _mishaps(status: Status) -> Iterator[Row]:
    """One line for each kind. Only a failure that has left the server down is told in full."""
    if failed := [each for each in status.activations if each.outcome and each.failure]:
        last = failed[-1]
        is_the_cause = last is status.activations[-1] and not status.healthy
        why = last.failure if is_the_cause else _first_line(last.failure)
        yield "Failures", _the_last_of(len(failed), last.at, f"{last.release}, {last.outcome}: {why}")
    if crashes := status.crashes:
        yield "Crashes", _the_last_of(len(crashes), crashes[-1].at, _first_line(crashes[-1].cause))
    yesterday = datetime.now(UTC) - timedelta(days=1)
    recent = [each for each in status.events[-MOST_EVENTS:] if datetime.fromisoformat(each.at) > yesterday]
    events = recent or status.events[-1:]
    yield "Events", "\n".join(f"{ago(each.at)}: {_first_line(each.text)}" for each in events)
    if failed or crashes or len(events) < len(status.events):
        yield "More", "`sparkwright status -v` tells these in full."


def _the_last_of(count: int, at: str, text: str) -> str:
    return f"{f'{count}, the last ' if count > 1 else ''}{ago(at)}: {text}"


def _history(status: Status) -> Iterator[Row]:
    """With exact times, by which to find each in the log."""
    yield "Engine", f"{status.engine}, {'healthy' if status.healthy else 'not answering'}"
    if status.verdict:
        yield "Verdict", f"{status.verdict.at}  {_first_line(status.verdict.detail)}"
    activations = (
        f"{each.at}  {each.release}  {_outcome(each)}, by {each.by}\n{indent(each.failure, '  ')}".rstrip()
        for each in status.activations
    )
    yield "Activations", "\n".join(activations)
    yield "Crashes", "\n".join(f"{each.at}  {each.release}\n{indent(each.cause, '  ')}" for each in status.crashes)
    yield "Events", "\n".join(f"{each.at}  {each.text}" for each in status.events)


def _outcome(activation: Activation) -> str:
    return activation.outcome or f"{'going back, ' if activation.reverting else ''}in phase '{activation.phase}'"


def _shortened(text: str) -> str:
    """A host's own sentences hold exact times and process ids."""
    return AT_A_TIME.sub(lambda found: ago(found[1]), PROCESS.sub("", text))


def _first_line(text: str) -> str:
    return text.strip().partition("\n")[0].rstrip(".")
