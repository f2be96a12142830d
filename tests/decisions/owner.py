"""The owner of the model's host, who learns of it only by the real alerts."""

from dataclasses import replace

from host.contract.decisions import alerting, explaining
from tests.decisions.test_alerting import SERVING, WELL

START_TIMEOUT = WELL.start_timeout
PROMISED = START_TIMEOUT + 300 - 20  # the readings are ten seconds apart, and the message has to travel


class Owner:
    """Readings are taken only at the moments by which something must have been told, which keeps the model quick."""

    def __init__(self, world):
        self.world, self.silent_for = world, 0

    def gets_an_answer(self):
        self.silent_for = 0

    def boot(self):
        """The time before it is for the heartbeat to tell of."""
        self.silent_for = 0

    def wait(self, seconds):
        """Time passes, and nobody gets an answer."""
        is_due = self.silent_for < PROMISED <= self.silent_for + seconds
        self.silent_for += seconds
        if is_due and self.world.enabled and not self.world.state.stopped:
            assert "outage" in self._told(PROMISED), f"the silence is not told: {self.world.log}"

    def look_later(self):
        world = self.world
        if not world.serving:
            self.wait(PROMISED)
            return
        self.gets_an_answer()
        if world.serving != world.confirmed[0]:
            assert "fallback" in self._told(0), f"the fallback is not told: {world.log}"

    def _told(self, silent_seconds):
        world, state = self.world, self.world.state
        status = replace(
            SERVING,
            healthy=bool(world.serving),
            starts_at_boot=world.enabled,
            good_releases=state.good,
            activating=state.pending and state.pending.release,
            fallback_because=explaining.why_fallback(state, world.serving, world.readable()),
        )
        vitals = replace(WELL, status=status, starting=bool(state.starting), silent_seconds=silent_seconds)
        return {kind for kind, incident in alerting.advance({}, vitals, "spark1", {})[0].items() if incident.told}
