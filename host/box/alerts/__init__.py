"""Tells the owner of trouble, and calls the heartbeat URL. contract/decisions/alerting.py says when."""

import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime

from host.contract import paths
from host.contract.alerts import Alerting, Alerts, Delivery, Message
from host.contract.decisions.alerting import advance, all_servers_answer, without_readings
from host.contract.errors import Failure, Problem
from host.records import store
from host.system import systemd

from .. import vitals
from . import outbox, receivers

HEARTBEAT_SECONDS = 120
TEST = "If you can read this, the host's alerts reach you. `sparkwright alerts test` sent it."


def configure(alerting: Alerting | None) -> None:
    if alerting is None:
        systemd.retire(paths.ALERTS_UNIT)
        for path in (paths.ALERTS_SETTINGS, paths.ALERTS_STATE, paths.UNSAVED_ALERTS_STATE):
            path.unlink(missing_ok=True)
        return
    for number, url in enumerate(alerting.notify, 1):
        if not receivers.is_understood(url):
            raise Problem(
                f"spark_notify: the host's Apprise does not understand {receivers.described(number, url)}. "
                "`apprise --details` on the host lists the forms that it knows."
            )
    store.write(paths.ALERTS_SETTINGS, alerting, mode=0o600)
    systemd.keep_running(paths.ALERTS_UNIT)


def pending() -> Alerts:
    _settings()
    return outbox.load()


def send_test() -> list[Delivery]:
    alerting = _settings()
    message = Message(f"{alerting.host}: a test", TEST, "info")
    receivers.use_network_of(alerting)
    with ThreadPoolExecutor() as pool:
        sends = {
            receivers.described(number, url): pool.submit(receivers.send, url, message)
            for number, url in enumerate(alerting.notify, 1)
        }
        if alerting.heartbeat_url:
            sends["spark_heartbeat_url"] = pool.submit(receivers.fetch, alerting.heartbeat_url)
        return [Delivery(receiver, send.result()) for receiver, send in sends.items()]


def run() -> None:
    threading.excepthook = _die
    alerting, answers = _settings(), threading.Event()
    receivers.use_network_of(alerting)
    box = outbox.Outbox(alerting.notify)
    if alerting.heartbeat_url:
        threading.Thread(target=_beat, args=(alerting.heartbeat_url, answers), daemon=True).start()
    incidents = box.incidents
    for now in vitals.poll():
        if isinstance(now, Failure):
            answers.clear()
            incidents, messages = without_readings(incidents, now.text, datetime.now(UTC), alerting.host)
        else:
            (answers.set if all_servers_answer(now, alerting.certificates) else answers.clear)()
            incidents, messages = advance(incidents, now, alerting.host, alerting.certificates)
        box.post(incidents, messages)


def _beat(url: str, answers: threading.Event) -> None:
    """Each call of the URL needs a new reading, so that the calls stop if the loop that takes readings hangs."""
    while answers.wait():
        if not receivers.fetch(url):
            print("spark_heartbeat_url could not be fetched.", flush=True)
        time.sleep(HEARTBEAT_SECONDS)
        answers.clear()


def _settings() -> Alerting:
    if alerting := store.read(paths.ALERTS_SETTINGS, Alerting):
        return alerting
    raise Problem("Alerts are off on this host. Set spark_notify or spark_heartbeat_url, and deploy.")


def _die(failure: threading.ExceptHookArgs) -> None:
    """Exit if a thread dies, so that systemd restarts the service."""
    with suppress(OSError):
        print(f"A thread raised {failure.exc_type.__name__}.", file=sys.stderr, flush=True)  # its text may hold a URL
    os._exit(1)
