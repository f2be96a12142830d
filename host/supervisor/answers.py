"""What this host answers the controller. This module is a `Supervisor` of the contract."""

from host.contract import paths
from host.contract.replies import Holdings, Link
from host.installer import environments, jobs, repair
from host.records import keys, releases, store, weights

from . import activation, bench, journal, pruning, trials, verification
from .status import status

describe_release, place_release, distrust = releases.describe, releases.place, releases.distrust_current
first_key, trust_routers = keys.first, keys.trust_routers
start_job, watch_job = jobs.start, jobs.watch
keep_wheel_source = repair.keep_source
request_activation, watch_activation, stop = activation.request, activation.watch, activation.stop_by_hand
request_trial, watch_trial, dismiss_trials = trials.request, trials.watch, trials.dismiss
request_verification, watch_verification = verification.request, verification.watch
start_bench, watch_bench = bench.start, bench.watch
logs, prune = journal.read, pruning.prune


def pair(link: Link) -> None:
    store.write(paths.LINK, link)


def survey(model: str, revision: str, keep: int) -> Holdings:
    """All that a deploy asks before it acts, in one answer, since each call costs a start of Python."""
    return Holdings(
        tools=environments.complete_lock(paths.TOOLS),
        runtimes=[folder.name for folder in paths.RUNTIMES.glob("*") if environments.complete_lock(folder)],
        wheel_source=source.id if (source := repair.source()) else None,
        checkpoint=weights.recorded(model, revision),
        intact_releases=[folder.name for folder in paths.RELEASES.glob("*") if releases.intact(folder.name)],
        status=status(),
        prunable=bool(pruning.unneeded(keep)),
        link=releases.link(),
        router_key_ids=keys.router_ids(),
    )
