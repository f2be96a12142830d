"""The host's metrics for Prometheus. They are there when the engine is not, which is when they matter."""

from collections import Counter
from contextlib import suppress
from dataclasses import astuple

from host.contract import metrics, paths
from host.contract.errors import Failure, Problem
from host.contract.metrics import Exporting
from host.contract.usage import Day, by_model
from host.records import servers, state, store, usage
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
    known, restarts = _crashes(), Counter[str]()
    days: dict[str, Day] = {}  # it forgets none, since a counter that falls is taken to have started again
    for now in vitals.poll():
        if not publisher.is_alive():
            return
        if isinstance(now, Failure):
            continue  # the page grows old, which a rule notices
        with suppress(Problem, OSError):
            days |= usage.days()
            crashes = _crashes()
            known, restarts = crashes, restarts + Counter(server for server, _ in crashes - known)
        publisher.publish(metrics.page(now, restarts, by_model(days.values()), exporting.certificates))


def _crashes() -> set[tuple[str, object]]:
    """Each with its server's name."""
    return {(server.name, astuple(crash)) for server in servers.on_this_box() for crash in state.load(server).crashes}
