"""The owner of the box, who learns of it only by the real alerts."""

from host.box import vitals
from host.contract.decisions import alerting
from host.contract.servers import MAIN
from host.records import state

from .model.clock import TICK
from .model.stock import START_TIMEOUT

PROMISED = START_TIMEOUT + 300 - 20  # the readings are ten seconds apart, and the message has to travel


def told(server):
    """The kinds of alert that these readings raise at once."""
    incidents, _ = alerting.advance({}, vitals._read(server), "spark1", {})
    return {kind for kind, incident in incidents.items() if incident.told}


def listen(box):
    """A process. Readings are taken only when something must have been told, which keeps the model quick.

    It ends with a boot, since the time before that is for the heartbeat to tell of.
    """
    silent_for = 0
    while True:
        box.clock.wait(TICK)
        silent_for = 0 if box.engines.generating(MAIN) else silent_for + TICK
        is_due = PROMISED <= silent_for <= PROMISED + 6 * TICK
        if is_due and box.systemd.unit(MAIN.unit).is_enabled and not state.load(MAIN).stopped:
            assert "outage" in told(MAIN), "the silence is not told"
