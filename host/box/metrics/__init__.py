"""The host's metrics for Prometheus. They are there when the engine is not, which is when they matter."""

from contextlib import suppress
from dataclasses import astuple

from host.contract import metrics, paths
from host.contract.errors import Failure, Problem
from host.contract.metrics import Exporting
from host.contract.servers import MAIN
from host.contract.usage import Names, added
from host.records import state, store, usage
from host.system import systemd

from .. import vitals


def configure(exporting: Exporting | None) -> None:
    if exporting is None:
        systemd.retire(paths.METRICS_UNIT)
        paths.METRICS_SETTINGS.unlink(missing_ok=True)
        return
    store.write(paths.METRICS_SETTINGS, exporting, mode=0o600)
    systemd.keep_running(paths.METRICS_UNIT)  # the unit has started once it listens


def run() -> None:
    from .serving import Publisher  # here, so that the controller's calls need not load a web server

    if (exporting := store.read(paths.METRICS_SETTINGS, Exporting)) is None:
        raise Problem("Metrics are off on this host.")
    publisher = Publisher(exporting)
    systemd.tell_ready()
    known, restarts = set(map(astuple, state.load(MAIN).crashes)), 0
    days: dict[str, Names] = {}  # it forgets none, since a counter that falls is taken to have started again
    for now in vitals.poll():
        if not publisher.is_alive():
            return
        if isinstance(now, Failure):
            continue  # the page grows old, which a rule notices
        with suppress(Problem, OSError):
            days |= usage.report().days
        crashes = set(map(astuple, now.status.crashes))
        known, restarts = crashes, restarts + len(crashes - known)
        publisher.publish(metrics.page(now, restarts, added(days.values()), exporting.certificates))
