"""What this host answers the controller. This module is a `Supervisor` of the contract."""

from pathlib import Path

from host.contract import paths
from host.contract.alerts import Alerting
from host.contract.metrics import Exporting
from host.contract.replies import Holdings, Link
from host.installer import environments, jobs, repair
from host.records import keys, releases, store, weights
from host.records import usage as usage_records
from host.server import https

from . import activation, alerts, backups, journal, metrics, people, pruning, trials, verification
from .status import status

describe_release, place_release, distrust = releases.describe, releases.place, releases.distrust_current
first_key, trust_routers = people.owners_key, keys.trust_routers
start_job, watch_job = jobs.start, jobs.watch
keep_wheel_source = repair.keep_source
request_activation, watch_activation, stop = activation.request, activation.watch, activation.stop_by_hand
request_trial, watch_trial, dismiss_trials = trials.request, trials.watch, trials.dismiss
request_verification, watch_verification = verification.request, verification.watch
logs, prune = journal.read, pruning.prune
set_named_keys, admit_key = keys.set_named, people.admit
revoke_key, revoke_key_ids = keys.revoke, keys.revoke_ids
usage = usage_records.report
configure_https, close_plain_port = https.configure, https.close_plain_port
configure_alerts, pending_alerts, send_test_alert = alerts.configure, alerts.pending, alerts.send_test
configure_metrics = metrics.configure
back_up, restore = backups.make, backups.restore


def pair(link: Link) -> None:
    store.write(paths.LINK, link)


def survey(model: str, revision: str, keep: int) -> Holdings:
    """All that a deploy asks before it acts, in one answer, since each call costs a start of Python."""
    now, roster = status(), keys.roster()
    return Holdings(
        tools=environments.complete_lock(paths.TOOLS),
        runtimes=[folder.name for folder in paths.RUNTIMES.glob("*") if environments.complete_lock(folder)],
        wheel_source=source.id if (source := repair.source()) else None,
        checkpoint=weights.recorded(model, revision),
        intact_releases=[folder.name for folder in paths.RELEASES.glob("*") if releases.intact(folder.name)],
        status=now,
        prunable=bool(pruning.unneeded(keep)),
        link=releases.link(),
        router_key_ids=keys.router_ids(),
        named_keys=roster.keys if roster else None,
        issued_keys=roster.issued if roster else [],
        revoked_keys=roster.revoked if roster else [],
        https=https.held(works=not now.https_problem),
        alerts=_id_of_settings(paths.ALERTS_SETTINGS, Alerting),
        metrics=_id_of_settings(paths.METRICS_SETTINGS, Exporting),
    )


def _id_of_settings(path: Path, kind: type[Alerting | Exporting]) -> str | None:
    """None if there are none, and empty if they are damaged."""
    if not path.exists():
        return None
    settings = store.read_if_whole(path, kind)
    return settings.id if settings else ""
