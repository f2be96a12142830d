"""Tells a hung engine from a busy or an idle one. /health says 200 for all three."""

import re
import threading
import time

from . import engine
from .release import Release

# Cache use grows with each chunk of a long prompt, while no token is counted yet.
SIGNS_OF_WORK = re.compile(r"^vllm:(?:generation_tokens_total|prompt_tokens_total|kv_cache_usage_perc)\b.*", re.M)


class Watchdog:
    def __init__(self, release: Release) -> None:
        self.release = release
        self.interval = release.stall_timeout / 10
        self._signs: list[str] = []
        self._quiet = 0.0
        self._sampled_at = time.monotonic()
        self._probe = threading.Thread()

    def stalled(self) -> bool:
        """Takes one sample; call it every `interval` seconds."""
        status, metrics = engine.request(self.release, "/metrics", timeout=self.interval)
        signs = SIGNS_OF_WORK.findall(metrics)
        before, self._sampled_at = self._sampled_at, time.monotonic()
        # A wait and a request take two intervals at most. For any longer we stood still too, as in a paused VM.
        self._quiet += min(self._sampled_at - before, 2 * self.interval)
        # Locked out, by an emptied key file, we cannot see: never kill blind.
        if status == 401 or (signs and signs != self._signs):
            self._signs, self._quiet = signs, 0.0
        if self._quiet > self.release.stall_timeout / 3 and not self._probe.is_alive():
            self._probe = threading.Thread(target=self._ask_for_a_token, daemon=True)
            self._probe.start()
        return self._quiet > self.release.stall_timeout

    def _ask_for_a_token(self) -> None:
        """Idle counters stand still too, so give the engine something to count."""
        body = {"model": self.release.model, "prompt": "ping", "max_tokens": 1}
        if engine.request(self.release, "/v1/completions", self.release.stall_timeout, body)[0] == 200:
            self._quiet = 0.0
