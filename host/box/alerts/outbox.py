"""Holds each message until its receiver has taken it. A thread for each receiver, so that none delays another."""

import threading
import time
from contextlib import suppress

from host.contract import paths
from host.contract.alerts import Alerts, Incident, Message
from host.contract.manifest import id_of
from host.records import store

from . import receivers

MOST_WAITING = 100
FIRST_PAUSE, LONGEST_PAUSE = 10, 300
PLACES = (paths.UNSAVED_ALERTS_STATE, paths.ALERTS_STATE)  # the first is in memory, since a full disk is an alert


def load() -> Alerts:
    return next(filter(None, (store.read_if_whole(path, Alerts) for path in PLACES)), Alerts())


class Outbox:
    def __init__(self, urls: list[str]) -> None:
        stored = load()
        self.incidents = stored.incidents
        self._waiting = {id_of(url): stored.waiting.get(id_of(url), []) for url in urls}
        self._changed = threading.Condition()
        self._save()
        for number, url in enumerate(urls, 1):
            if url not in urls[: number - 1]:
                threading.Thread(target=self._deliver, args=(number, url), daemon=True).start()

    def post(self, incidents: dict[str, Incident], messages: list[Message]) -> None:
        """Both are stored at once, so that a restart neither repeats a message nor loses one."""
        told = {kind: incident for kind, incident in incidents.items() if incident.told}
        with self._changed:
            if told == self.incidents and not messages:
                return
            self.incidents = told
            for queue in self._waiting.values():
                queue += messages
                del queue[1:-MOST_WAITING]  # the first may be on its way
            self._save()
            self._changed.notify_all()
        for message in messages:
            print(message.title, flush=True)

    def _deliver(self, number: int, url: str) -> None:
        queue, pause = self._waiting[id_of(url)], FIRST_PAUSE
        while True:
            with self._changed:
                message = self._changed.wait_for(lambda: queue)[0]
            if receivers.send(url, message):
                pause = FIRST_PAUSE
                with self._changed:
                    del queue[0]
                    self._save()
            else:
                print(f"No alert gets to {receivers.described(number, url)}. Trying again in {pause} s.", flush=True)
                time.sleep(pause)
                pause = min(2 * pause, LONGEST_PAUSE)

    def _save(self) -> None:
        for path in PLACES:
            with suppress(OSError):
                store.write(path, Alerts(self.incidents, self._waiting), mode=0o600)
