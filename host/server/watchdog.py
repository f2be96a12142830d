"""Samples the engine's metrics, and asks an idle engine for a token."""

import re
import threading
import time
from dataclasses import replace

from host.contract.decisions.watching import Watch
from host.records.releases import Release

from . import engine, silence

# Cache use grows with each chunk of a long prompt, while no token is counted yet.
SIGNS_OF_WORK = re.compile(r"^vllm:(?:generation_tokens_total|prompt_tokens_total|kv_cache_usage_perc)\b.*", re.M)


def hangs(release: Release, this_start: engine.Running) -> bool:
    """Returns True when this start hangs, and False when it ends."""
    watch, probe, sampled_at = Watch(release.stall_timeout), threading.Thread(), time.monotonic()

    def ask_for_a_token() -> None:
        nonlocal watch
        if engine.generates(release):
            watch = replace(watch, quiet=0)
            silence.end(release.server)

    while engine.still_runs(this_start) and not watch.should_kill():
        if watch.should_probe() and not probe.is_alive():
            probe = threading.Thread(target=ask_for_a_token, daemon=True)
            probe.start()
        time.sleep(watch.interval)
        status, metrics = engine.request(release, "/metrics", timeout=watch.interval)
        before, sampled_at = sampled_at, time.monotonic()
        had_a_sample = bool(watch.signs)
        watch = watch.after_sample(sampled_at - before, status, tuple(SIGNS_OF_WORK.findall(metrics)))
        if watch.quiet == 0 and (had_a_sample or status == 401):  # `status` reports that no key works
            silence.end(release.server)
    return engine.still_runs(this_start)
