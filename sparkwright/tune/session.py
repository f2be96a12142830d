"""One run of `sparkwright tune` on one host: it shows the plan, asks, searches, and restores the incumbent."""

import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pyinfra.api import Host

from checks.outcome import Json
from host.contract.replies import follow
from host.contract.servers import Server
from host.contract.wording import Say
from sparkwright import remote
from sparkwright.deploying import lease
from sparkwright.deploying.activate import activate
from sparkwright.errors import Failure
from sparkwright.measure import locations
from sparkwright.measure.workloads import Workload
from sparkwright.remote import connections

from . import plan, progress, recipe, results, search, staging
from .candidates import Choices
from .search import Conclusion, Unsuitable
from .trial_runner import TrialRunner

RESUMES = "The host goes back to the incumbent by itself. The same command resumes the search."
DOWNLOADS_SHARE = 0.5  # of --hours. A download that takes longer goes on by itself, and its trial waits for it


@dataclass(frozen=True)
class Options:
    choices: Choices
    workload: Workload
    hours: float
    asks: bool
    applies: bool


def run(options: Options) -> tuple[Json, Path]:
    """The results, and the journal, which the caller removes once they are final and safe.

    A winner is written as a recipe.
    """
    target = options.choices.target
    locations.interrupt_in_main()
    conclusion, journal = _on_the_host(options, partial(locations.say, locations.Deployed(target, target.server)))
    report = results.build(conclusion, options.choices, options.workload)
    if conclusion.winner:
        report["recipe"] = recipe.write(target, report)
    return report, journal


def _on_the_host(options: Options, say: Say) -> tuple[Conclusion, Path]:
    choices, target = options.choices, options.choices.target
    with connections.connected(target) as host:
        incumbent = staging.incumbent(host, target)
        load = (options.workload.identity["digest"], choices.streams)
        inputs = (target.name, incumbent, load, choices.candidates, sorted(choices.asked_for))
        path = progress.path_of(target.folder, *inputs)
        earlier = progress.load(path)
        planned = plan.make(choices, lambda changes: staging.downloads(target, choices.settings(changes)))
        say(f"Tuning release {incumbent} for the workload {options.workload.name}, {choices.streams} at once:")
        print(*plan.lines(planned, options.hours, bool(target.routers)), sep="\n", file=sys.stderr)
        if earlier.results:
            say(f"Resuming after {len(earlier.results)} trials, from {path}")
        if options.asks and not _agreed():
            raise Failure("Stopped, as asked. Nothing was changed.")
        progress.create_folder(path)
        with lease.held(host), progress.saving(path, earlier) as save:
            trials = TrialRunner(host, choices, options.workload, incumbent, earlier, save, _after(options.hours), say)
            trials.begin()
            _ensure_incumbent_serves(host, target.server, incumbent, say)
            conclusion = _search(trials, planned, _after(options.hours * DOWNLOADS_SHARE))
            trials.end()
            needs_its_downloads = conclusion.is_unfinished or (options.applies and conclusion.winner)
            if not needs_its_downloads:  # otherwise the next deploy prunes
                remote.supervisor(host).prune(keep=target.settings.keep_releases)
    return conclusion, path


def _agreed() -> bool:
    print("Go on? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _after(hours: float) -> float:
    return time.monotonic() + hours * 3600


def _ensure_incumbent_serves(host: Host, server: Server, incumbent: str, say: Say) -> None:
    """The host may still be on its way back from an earlier run, or from a power cut."""
    supervisor = remote.supervisor(host, server=server)
    if supervisor.status().activating:
        say("Waiting for the activation that is under way")
        follow(supervisor.watch_activation, lambda line: None)
    status = supervisor.status()
    if status.good_releases[:1] != [incumbent] or status.stopped:
        raise Failure("The host has changed since the plan was made. See `sparkwright status`.")
    if not (status.release == incumbent and status.healthy and status.verified) or incumbent in status.blocked_releases:
        activate(host, incumbent, say, server=server)


def _search(trials: TrialRunner, planned: plan.Plan, downloads_deadline: float) -> Conclusion:
    try:
        for entry in planned.entries:
            if entry.downloads:
                trials.say(f"Fetching what {entry.name} needs, beside the running server")
                with suppress(Unsuitable):  # its trial tries once more, and records the reason
                    trials.place(entry.changes, downloads_deadline)
        return search.search(trials.choices.knobs, trials.choices.lay_over, trials.run)
    except Failure as failure:
        raise Failure(f"{failure}\n{RESUMES}") from None
    except KeyboardInterrupt:
        print(f"\n{RESUMES}", end="", file=sys.stderr)
        raise
