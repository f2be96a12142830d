"""One run of `sparkwright tune` on one host: the plan, the question, the search, and the way back."""

import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pyinfra.api import Host

from host.contract.replies import follow
from host.contract.wording import Say
from sparkwright import remote
from sparkwright.deploying import lease
from sparkwright.deploying.activate import activate
from sparkwright.errors import Failure
from sparkwright.measure.bench.workloads import Workload
from sparkwright.remote import connections

from . import journal, plan, search, staging
from .candidates import Field
from .search import Conclusion, Unsuitable
from .trials import Trials

RESUMES = "The host goes back to the incumbent by itself. The same command resumes the search."
DOWNLOADS_SHARE = 0.5  # of --hours. One that takes longer goes on by itself, and its trial waits for it


@dataclass(frozen=True)
class Wishes:
    field: Field
    workload: Workload
    hours: float
    asks: bool
    applies: bool


def run(wishes: Wishes, say: Say) -> tuple[Conclusion, Path]:
    """The conclusion, and the journal, which the caller removes once the results are safe."""
    field, target = wishes.field, wishes.field.target
    with connections.connected(target) as host:
        incumbent = staging.incumbent(host, target)
        load = (wishes.workload.identity["digest"], field.streams)
        path = journal.path_of(target.folder, target.name, incumbent, load, field.candidates, sorted(field.asked_for))
        earlier = journal.load(path)
        planned = plan.make(field, lambda changes: staging.downloads(target, field.settings(changes)))
        say(f"Tuning release {incumbent} for the workload {wishes.workload.name}, {field.streams} at once:")
        print(*plan.lines(planned, wishes.hours, bool(target.routers)), sep="\n", file=sys.stderr)
        if earlier.results:
            say(f"Resuming after {len(earlier.results)} trials, from {path}")
        if wishes.asks and not _agreed():
            raise Failure("Stopped, as asked. Nothing was changed.")
        journal.make_room(path)
        with lease.held(host):
            trials = Trials(host, field, wishes.workload, incumbent, earlier, path, _after(wishes.hours), say)
            trials.begin()
            _settle(host, incumbent, say)
            conclusion = _search(trials, planned, _after(wishes.hours * DOWNLOADS_SHARE))
            trials.end()
            if not (wishes.applies and conclusion.winner):  # a deploy prunes too, and needs the winner's downloads
                remote.supervisor(host).prune(keep=target.settings.keep_releases)
    return conclusion, path


def _agreed() -> bool:
    print("Go on? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _after(hours: float) -> float:
    return time.monotonic() + hours * 3600


def _settle(host: Host, incumbent: str, say: Say) -> None:
    """The host may still be on its way back from an earlier run, or from a power cut."""
    supervisor = remote.supervisor(host)
    if supervisor.status().activating:
        say("Waiting for the activation that is under way")
        follow(supervisor.watch_activation, lambda line: None)
    status = supervisor.status()
    if status.good_releases[:1] != [incumbent] or status.stopped:
        raise Failure("The host has changed since the plan was made. See `sparkwright status`.")
    if not (status.release == incumbent and status.healthy and status.verified) or incumbent in status.blocked_releases:
        activate(host, incumbent, say)


def _search(trials: Trials, planned: plan.Plan, downloads_deadline: float) -> Conclusion:
    try:
        for entry in planned.entries:
            if entry.downloads:
                trials.say(f"Fetching what {entry.name} needs, beside the running server")
                with suppress(Unsuitable):  # its trial tries once more, and records the reason
                    trials.place(entry.changes, downloads_deadline)
        return search.search(trials.field.knobs, trials.field.lay_over, trials.run)
    except Failure as failure:
        raise Failure(f"{failure}\n{RESUMES}") from None
    except KeyboardInterrupt:
        print(f"\n{RESUMES}", end="", file=sys.stderr)
        raise
