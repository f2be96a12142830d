"""The answer guard beside stock vLLM: who answers, what it costs, and whether memory grows."""

import argparse
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from benchmarks.turns import seconds_taken
from tests.guard.clients import APIS, CAUSES, CITY_SCHEMA, ask, chat, make_moody_standin
from tests.guard.script import ANSWER, JSON_ANSWER, SETTINGS
from tests.support.vllm import serve

Pair = tuple[Any, Any]

AT_ONCE = 16
SHORT, LONG, FIRST = "tokens/s, 128 each", "tokens/s, 1,024 each", "ms to first token"
LEAST_THROUGHPUT, MOST_FIRST_TOKEN = 0.98, 1.05
MIXED_REQUESTS, WARM_UP = 1000, 300
MOST_GROWTH = 0.005  # of resident memory; allocators keep a little
# In bfloat16, its default on the CPU, the engine of stock vLLM grows too, which would hide a leak of ours.
FLOAT32 = ("--dtype", "float32")


def compare_answers(stock: Any, guarded: Any) -> bool:
    def outcome(server: Any, api: str, stream: bool, cause: str) -> str:
        content = ask(server, api, stream=stream, **CAUSES[cause]).content
        return {ANSWER: "answer", "": "empty"}.get(content, "wrong")

    print(f"| Cause (stock → guard) | Streamed | {' | '.join(APIS)} |\n|{'---|' * (len(APIS) + 2)}")
    ours = []
    for cause in CAUSES:
        for stream in (False, True):
            cells = [(outcome(stock, api, stream, cause), outcome(guarded, api, stream, cause)) for api in APIS]
            ours += [after for _, after in cells]
            print(f"| {cause} | {'yes' if stream else 'no'} | {' | '.join(' → '.join(cell) for cell in cells)} |")
    return set(ours) == {"answer"}


def tokens_per_second(tokens: int, servers: Pair) -> list[float]:
    def think(server: Any) -> None:
        # With no limit both servers generate the same tokens, while the guard still has the engine track a budget.
        events = chat(server, "Hello", stream=True, max_tokens=tokens, thinking_token_budget=-1).text
        assert f'"completion_tokens":{tokens}' in events, events[-500:]

    def think_at_once(server: Any) -> None:
        with ThreadPoolExecutor(AT_ONCE) as pool:
            list(pool.map(think, [server] * AT_ONCE))

    return [AT_ONCE * tokens / seconds for seconds in seconds_taken(think_at_once, servers)]


def milliseconds_to_first_token(servers: Pair) -> list[float]:
    def wait_for(server: Any) -> float:
        start = time.perf_counter()
        reply = chat(server, "Hello " * 100, stream=True, max_tokens=6, read_lazily=True)
        arrivals = [time.perf_counter() for line in reply.iter_lines(chunk_size=None) if b'"reasoning":"' in line]
        return (arrivals[0] - start) * 1000

    return [wait_for(server) for server in servers]


def paired_runs(measure: Callable[[Pair], list[float]], servers: Pair, seconds: float) -> list[list[float]]:
    """Stock's figure and the guard's, taken in alternating order so that drift cancels."""
    pairs: list[list[float]] = []
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        pairs += [measure(servers), measure(servers[::-1])[::-1]]
    return pairs


def ratio(name: str, starts: list[list[list[float]]]) -> float:
    """The median of guard / stock over the pairs of every start."""
    pairs = [pair for start in starts for pair in start]
    ratios = [ours / theirs for theirs, ours in pairs]
    chance = random.Random(0)
    low, *_, high = statistics.quantiles(
        [statistics.median(chance.choices(ratios, k=len(ratios))) for _ in range(500)], n=40
    )
    theirs, ours = (statistics.median(column) for column in zip(*pairs, strict=True))
    median = statistics.median(ratios)
    print(f"{name}: stock {theirs:.1f}, guard {ours:.1f}")
    print(f"  ratio {median:.3f} (95% interval {low:.3f} to {high:.3f}, {len(pairs)} pairs)")
    by_start = (statistics.median(ours / theirs for theirs, ours in start) for start in starts)
    print(f"  by start: {', '.join(f'{each:.3f}' for each in by_start)}")
    return median


def mixed_request(server: Any, number: int) -> bool:
    chance = random.Random(number)
    shape = chance.choice([{}, {}, {"schema": CITY_SCHEMA}, {"tools": "required"}])
    options = CAUSES[chance.choice(list(CAUSES))] | shape
    options["prompt"] = f"{number} {options['prompt']}"
    if chance.random() < 0.3:
        options["thinking_token_budget"] = chance.randrange(200)
    api, stream = chance.choice(APIS), chance.random() < 0.5
    try:
        reply = ask(server, api, stream=stream, max_tokens=250 if shape else 64, **options)
    except Exception as error:  # stock vLLM fails some of these outright, which each client reports in its own way
        print(f"request {number} failed: {error!r:.200}", file=sys.stderr)
        return False
    return bool(reply.calls) if "tools" in shape else reply.content in (ANSWER, JSON_ANSWER)


def soak(name: str, server: Any) -> bool:
    def resident_mib() -> float:
        api = psutil.Process(server.pid)
        return float(sum(process.memory_info().rss for process in [api, *api.children(recursive=True)])) / 2**20

    def failures(numbers: range) -> int:
        with ThreadPoolExecutor(AT_ONCE) as pool:
            return list(pool.map(lambda number: mixed_request(server, number), numbers)).count(False)

    failed_warming_up = failures(range(-WARM_UP, 0))
    failed, memory = 0, [resident_mib()]
    for start in range(0, MIXED_REQUESTS, 250):
        failed += failures(range(start, start + 250))
        memory.append(resident_mib())
    print(f"{name}, {MIXED_REQUESTS:,} mixed requests, {AT_ONCE} at a time: {failed} without their answer")
    print(f"  resident MiB, every 250 requests: {', '.join(f'{mib:.1f}' for mib in memory)}")
    return failed == failed_warming_up == 0 and memory[-1] <= memory[0] * (1 + MOST_GROWTH)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=300, help="time spent measuring after each start")
    parser.add_argument("--starts", type=int, default=4, help="how often both servers are started afresh")
    args = parser.parse_args()
    # Each measure, and its share of the time.
    measures: dict[str, tuple[Callable[[Pair], list[float]], float]] = {
        SHORT: (partial(tokens_per_second, 128), 0.35),
        LONG: (partial(tokens_per_second, 1024), 0.55),
        FIRST: (milliseconds_to_first_token, 0.1),
    }
    runs: dict[str, list[list[list[float]]]] = {name: [] for name in measures}
    with tempfile.TemporaryDirectory() as folder:
        model = make_moody_standin(Path(folder))
        for start in range(args.starts):  # or one lucky or unlucky process would decide
            with (
                serve(model, *FLOAT32, guard=False, settings=SETTINGS) as stock,
                serve(model, *FLOAT32, settings=SETTINGS) as guarded,
            ):
                tokens_per_second(128, (stock, guarded))  # to warm up
                for name, (measure, share) in measures.items():
                    runs[name].append(paired_runs(measure, (stock, guarded), args.seconds * share))
                if start == 0:
                    answered = compare_answers(stock, guarded)
                    soak("stock", stock)
                    soaked = soak("guard", guarded)
    ratios = {name: ratio(name, starts) for name, starts in runs.items()}
    targets = {
        "every cause answered": answered,
        f"throughput at least {LEAST_THROUGHPUT}": min(ratios[SHORT], ratios[LONG]) >= LEAST_THROUGHPUT,
        f"time to first token at most {MOST_FIRST_TOKEN}": ratios[FIRST] <= MOST_FIRST_TOKEN,
        f"no empty answer, and memory within {MOST_GROWTH:.1%}": soaked,
    }
    for target, met in targets.items():
        print(f"{'met' if met else 'MISSED'}: {target}")
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
