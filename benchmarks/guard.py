"""The guard and the door beside stock vLLM: who answers, what they cost, and whether memory grows. Needs root."""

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
from tests.door import haproxy
from tests.guard.clients import APIS, CAUSES, CITY_SCHEMA, ask, chat, make_moody_standin
from tests.guard.script import ANSWER, JSON_ANSWER, SETTINGS
from tests.support.vllm import serve

Pair = tuple[Any, Any]

AT_ONCE = 16
SHORT, LONG, FIRST = "tokens/s, 128 each", "tokens/s, 1,024 each", "ms to first token"
DOOR = "ms to first token, past the door and through it"
LEAST_THROUGHPUT, MOST_FIRST_TOKEN, MOST_AT_THE_DOOR_MS = 0.98, 1.05, 1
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
    """The figures of both servers, taken in alternating order so that drift cancels."""
    pairs: list[list[float]] = []
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        pairs += [measure(servers), measure(servers[::-1])[::-1]]
    return pairs


def summarised(figures: list[float]) -> str:
    chance = random.Random(0)
    medians = [statistics.median(chance.choices(figures, k=len(figures))) for _ in range(500)]
    low, *_, high = statistics.quantiles(medians, n=40)
    return f"{statistics.median(figures):.3f} (95% interval {low:.3f} to {high:.3f}, {len(figures)} pairs)"


def difference(name: str, starts: list[list[list[float]]]) -> float:
    """The median of what the second server takes longer, over the pairs of every start."""
    differences = [second - first for start in starts for first, second in start]
    print(f"{name}: difference {summarised(differences)}")
    return statistics.median(differences)


def ratio(name: str, starts: list[list[list[float]]]) -> float:
    """The median of guard / stock over the pairs of every start."""
    pairs = [pair for start in starts for pair in start]
    ratios = [ours / theirs for theirs, ours in pairs]
    theirs, ours = (statistics.median(column) for column in zip(*pairs, strict=True))
    print(f"{name}: stock {theirs:.1f}, guard {ours:.1f}")
    print(f"  ratio {summarised(ratios)}")
    by_start = (statistics.median(ours / theirs for theirs, ours in start) for start in starts)
    print(f"  by start: {', '.join(f'{each:.3f}' for each in by_start)}")
    return statistics.median(ratios)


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
    parser.add_argument("--speed-only", action="store_true", help="leave out the answers and the memory")
    args = parser.parse_args()
    runs: dict[str, list[list[list[float]]]] = {name: [] for name in (SHORT, LONG, FIRST, DOOR)}
    targets = {}
    with tempfile.TemporaryDirectory() as folder:
        model = make_moody_standin(Path(folder))
        for start in range(args.starts):  # or one lucky or unlucky process would decide
            with (
                serve(model, *FLOAT32, guard=False, settings=SETTINGS) as stock,
                serve(model, *FLOAT32, settings=SETTINGS) as guarded,
                haproxy.in_front_of(guarded) as at_the_door,
            ):
                tokens_per_second(128, (stock, at_the_door))  # to warm up
                # Each measure, whom it compares, and its share of the time.
                measures: dict[str, tuple[Callable[[Pair], list[float]], Pair, float]] = {
                    SHORT: (partial(tokens_per_second, 128), (stock, at_the_door), 0.3),
                    LONG: (partial(tokens_per_second, 1024), (stock, at_the_door), 0.5),
                    FIRST: (milliseconds_to_first_token, (stock, guarded), 0.1),
                    DOOR: (milliseconds_to_first_token, (guarded, at_the_door), 0.1),
                }
                for name, (measure, servers, share) in measures.items():
                    runs[name].append(paired_runs(measure, servers, args.seconds * share))
                if start == 0 and not args.speed_only:
                    targets["every cause answered"] = compare_answers(stock, at_the_door)
                    soak("stock", stock)
                    targets[f"no empty answer, and memory within {MOST_GROWTH:.1%}"] = soak("guard", at_the_door)
    short, long, first = (ratio(name, runs[name]) for name in (SHORT, LONG, FIRST))
    targets |= {
        f"throughput with door and guard at least {LEAST_THROUGHPUT}": min(short, long) >= LEAST_THROUGHPUT,
        f"time to first token with the guard at most {MOST_FIRST_TOKEN}": first <= MOST_FIRST_TOKEN,
        f"the door adds at most {MOST_AT_THE_DOOR_MS} ms": difference(DOOR, runs[DOOR]) <= MOST_AT_THE_DOOR_MS,
    }
    for target, met in targets.items():
        print(f"{'met' if met else 'MISSED'}: {target}")
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
