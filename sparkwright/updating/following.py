"""Follows a host's update to its end, and connects again after each reboot."""

import time

import gevent

from host.contract.updates import Update
from host.contract.wording import Say
from sparkwright import remote
from sparkwright.errors import Failure
from sparkwright.inventory.target import Target
from sparkwright.remote import connections

RETRY_SECONDS = 3
AWAY_MINUTES, AWAY_MINUTES_WITH_FIRMWARE = 15, 45


def follow(target: Target, update: Update, say: Say) -> Update:
    """A box that is going down or coming up fails in many ways, so any failure is tried again."""
    minutes = AWAY_MINUTES_WITH_FIRMWARE if update.firmware else AWAY_MINUTES
    seen, away_since = 0, None
    while True:
        try:
            with connections.connected(target) as host:
                while True:
                    news = remote.supervisor(host).watch_update(seen=seen)
                    seen, away_since = seen + len(news.lines), None
                    for line in news.lines:
                        say(line)
                    if news.result:
                        return news.result
        except Failure as failure:
            if away_since is None:
                away_since = time.monotonic()
                say(f"The host is away. Waiting up to {minutes} minutes for it")
            if time.monotonic() - away_since > minutes * 60:
                raise Failure(_stays_away(minutes, update, failure)) from failure
        gevent.sleep(RETRY_SECONDS)


def _stays_away(minutes: int, update: Update, last: Failure) -> str:
    power = "Keep its power on while it may be writing firmware. " if update.firmware else ""
    return (
        f"The host has been away for {minutes} minutes. {last}\n{power}If it does not boot, attach a screen, press Esc "
        "as it starts, and choose the earlier kernel. Once it is up the update goes on, and this command follows it."
    )
