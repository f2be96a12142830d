"""Takes the readings of `sparkwright top`. It is one process for as long as someone watches, and holds no lock."""

import json
import re
import time
from itertools import count

from host.contract import wire
from host.contract.activity import Activity, Counters, Request, ServerActivity
from host.contract.servers import Server
from host.records import servers
from host.records.releases import Release
from host.server import door, engine
from host.system import gpu, machine

PERIOD_SECONDS = 1
ANSWER_SECONDS = 3
GPU_EVERY = 3  # readings, since each starts nvidia-smi
SAMPLE = re.compile(r"^vllm:(\w+)(?:\{.*\})? (\d[\d.e+-]*)$", re.MULTILINE)
COUNTERS = {
    "tokens": "generation_tokens_total",
    "first_tokens": "time_to_first_token_seconds_count",
    "first_token_seconds": "time_to_first_token_seconds_sum",
    "drafted": "spec_decode_num_draft_tokens_total",
    "accepted": "spec_decode_num_accepted_tokens_total",
}
UNNAMED = "(unknown)"


def run() -> None:
    """Ends with an error once nobody reads its output."""
    for number in count():
        began = time.monotonic()
        if number % GPU_EVERY == 0:
            of_gpu = gpu.read()
        each_server = {server.name: of(server) for server in servers.on_this_box()}
        print(json.dumps(Activity(*machine.total_and_available(), of_gpu, each_server), default=vars), flush=True)
        time.sleep(max(began + PERIOD_SECONDS - time.monotonic(), PERIOD_SECONDS / 2))


def of(server: Server) -> ServerActivity:
    position = door.position(server)
    if (start := engine.running(server)) is None:
        return ServerActivity("stopped" if position == "stopped" else "down")
    served = engine.served(start)
    if served.node == "worker":
        return ServerActivity("worker", served.model)
    status, page = engine.request(served, "/metrics", ANSWER_SECONDS)
    if status != 200:
        return ServerActivity("silent" if position == "open" else "starting", served.model)
    metrics = totals(page)
    counted = {ours: metrics.get(theirs, 0) for ours, theirs in COUNTERS.items()}
    counters = Counters(start.invocation, time.monotonic(), **counted)
    is_open = position == "open" or served.url != server.url  # an engine from before the door faces people itself
    requests, cache_use = _requests(served, metrics), metrics.get("kv_cache_usage_perc")
    return ServerActivity("serving" if is_open else "shut", served.model, requests, counters, cache_use)


def totals(page: str) -> dict[str, float]:
    """Each of vLLM's metrics, summed over its labels."""
    sums: dict[str, float] = {}
    for name, value in SAMPLE.findall(page):
        sums[name] = sums.get(name, 0) + float(value)
    return sums


def _requests(served: Release, metrics: dict[str, float]) -> list[Request]:
    """The guard of an older release does not list them, so its engine's are counted."""
    status, text = engine.request(served, "/sparkwright/replies", ANSWER_SECONDS)
    if status == 200:
        return wire.parse(list[Request], json.loads(text))
    running, waiting = (int(metrics.get(f"num_requests_{each}", 0)) for each in ("running", "waiting"))
    return [Request(UNNAMED, 0)] * running + [Request(UNNAMED, 0, waiting=True)] * waiting
