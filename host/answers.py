"""What this host answers the controller."""

from dataclasses import dataclass, replace
from pathlib import Path

from host.box import alerts, backups, disk, journal, metrics, people, pruning, updating
from host.contract import paths
from host.contract.alerts import Alerting
from host.contract.metrics import Exporting
from host.contract.replies import Description, Ending, Holdings, Link, Log, News, Status
from host.contract.servers import MAIN, Server
from host.contract.state import Activation, Trial
from host.installer import environments, jobs, repair
from host.records import cluster, keys, releases, store, updates, usage, weights
from host.server import draining, engine, start
from host.supervisor import activation, removing, status, stopping, trials, verification


class ForTheBox:
    first_key = staticmethod(people.owners_key)
    logs = staticmethod(journal.read)
    start_job = staticmethod(jobs.start)
    watch_job = staticmethod(jobs.watch)
    keep_wheel_source = staticmethod(repair.keep_source)
    plan_update = staticmethod(updating.plan)
    request_update = staticmethod(updating.request)
    latest_update = staticmethod(updates.latest)
    watch_update = staticmethod(updating.watch)
    hurry_update = staticmethod(updating.hurry)
    dismiss_update = staticmethod(updating.dismiss)
    stored = staticmethod(disk.stored)
    free_disk = staticmethod(disk.free)
    to_be_pruned = staticmethod(disk.to_be_pruned)
    prune = staticmethod(pruning.prune)
    trust_routers = staticmethod(keys.trust_routers)
    set_named_keys = staticmethod(keys.set_named)
    admit_key = admit_expiring_key = staticmethod(people.admit)
    revoke_key = staticmethod(keys.revoke)
    revoke_key_ids = staticmethod(keys.revoke_ids)
    usage = staticmethod(usage.report)
    configure_alerts = staticmethod(alerts.configure)
    pending_alerts = staticmethod(alerts.pending)
    send_test_alert = staticmethod(alerts.send_test)
    configure_metrics = staticmethod(metrics.configure)
    back_up = staticmethod(backups.make)
    restore = staticmethod(backups.restore)

    def join_cluster(self, link: Link) -> None:
        cluster.keep(link)
        start.shield(engine.serving(MAIN))  # a new node must get in while the old release still serves


@dataclass(frozen=True)
class Answers(ForTheBox):
    """A `Supervisor` of the contract."""

    server: Server

    def status(self) -> Status:
        return status.of_the_box() if self.server.is_main else status.status(self.server)

    def own_logs(self, lines: int, cursor: str | None) -> Log:
        return journal.read(lines, cursor, self.server)

    def describe_release(self, release_id: str) -> Description:
        return replace(releases.describe(self.server, release_id), engine=engine.reusable_as(self.server))

    def place_release(self, files: dict[str, str]) -> None:
        releases.place(self.server, files)

    def distrust(self, why: str) -> None:
        releases.distrust_current(self.server, why)

    def request_activation(self, release_id: str | None, by: str) -> None:
        activation.request(self.server, release_id, by)

    def watch_activation(self, seen: int) -> News[Activation]:
        return activation.watch(self.server, seen)

    def hurry(self) -> None:
        draining.hurry(self.server)

    def cancel(self, by: str) -> None:
        activation.cancel(self.server, by)

    def request_trial(self, release_id: str, by: str) -> None:
        trials.request(self.server, release_id, by)

    def watch_trial(self, seen: int) -> News[Trial]:
        return trials.watch(self.server, seen)

    def dismiss_trials(self) -> None:
        trials.dismiss(self.server)

    def request_verification(self, only: list[str], new_baseline: bool) -> None:
        verification.request(self.server, only, new_baseline)

    def watch_verification(self, seen: int) -> News[Ending]:
        return verification.watch(self.server, seen)

    def stop(self, by: str) -> None:
        stopping.request(self.server, by)

    def watch_stop(self, seen: int) -> News[Ending]:
        return stopping.watch(self.server, seen)

    def remove(self) -> None:
        removing.remove(self.server)

    def survey(self, model: str, revision: str, keep: int) -> Holdings:
        """All that a deploy asks before it acts, in one answer, since each call costs a start of Python."""
        roster, on_disk = keys.roster(), [folder.name for folder in self.server.releases.glob("*")]
        checkpoint = weights.recorded(model, revision)
        return Holdings(
            tools=environments.complete_lock(paths.TOOLS),
            runtimes=[folder.name for folder in paths.RUNTIMES.glob("*") if environments.complete_lock(folder)],
            wheel_source=source.id if (source := repair.source()) else None,
            checkpoint=checkpoint,
            dimensions=weights.dimensions(checkpoint) if checkpoint else {},
            intact_releases=[name for name in on_disk if releases.intact(self.server, name)],
            status=self.status(),
            prunable=bool(pruning.unneeded(keep)),
            link=cluster.link(),
            router_key_ids=keys.router_ids(),
            named_keys=roster.keys if roster else None,
            issued_keys=roster.issued if roster else [],
            revoked_keys=roster.revoked if roster else [],
            key_expiries=roster.expiries if roster else {},
            alerts=_id_of_settings(paths.ALERTS_SETTINGS, Alerting),
            metrics=_id_of_settings(paths.METRICS_SETTINGS, Exporting),
        )


def _id_of_settings(path: Path, kind: type[Alerting | Exporting]) -> str | None:
    """None if there are none, and empty if they are damaged."""
    if not path.exists():
        return None
    settings = store.read_if_whole(path, kind)
    return settings.id if settings else ""
